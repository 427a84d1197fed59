"""What the tests of cleanups and sweeps share."""

import re
import signal

from tests.lab.cluster import wait_until

LEAK = "mpich ssh setsid"
ON_NODE1 = {
    "gridengine": ("-q", "all.q@node1"),
    "slurm": ("-w", "node1"),
    "pbs": ("-l", "select=1:host=node1"),
    "torque": ("-l", "nodes=node1"),
    "lsf": ("-m", "node1"),
}
# As sites with firewalls do; every launch then gets the first. job.sh says why the other variable must go.
ONE_PORT = "export MPIEXEC_PORT_RANGE=50000:50100; unset HYDRA_LAUNCHER_EXTRA_ARGS"
MPI_DAEMON = r"^\S*(orted|prted|hydra_pmi_proxy) "
MPI_LAUNCHER = r"^\S*(mpirun\S*|prterun) "
NOT_SSHD = r"^(?!sshd(-session|-auth)?: [^/]|.* -I -S -c )"


def clean(cluster, scheduler, *arguments, **options):
    return cluster.jobwarden("cleanup", "--scheduler", scheduler, "--grace", "0.5", *arguments, **options)


def left(cluster, user="alice", hosts=None):
    """The user's processes. sshd's side of a connection, and our handler, end a moment after their session."""
    return cluster.processes(user, NOT_SSHD, hosts)


def ranks(cluster, user="alice", hosts=None):
    return cluster.processes(user, r"^/srv/bin/rank", hosts)


def leak(cluster, scheduler, recipe=LEAK, user="alice", **options):
    """Start a job, delete it plainly, and return its id and the ranks that outlive it."""
    before = left(cluster, user)
    job = cluster.start_mpi(scheduler, recipe, user=user, **options)
    remote = hosts_of(cluster, scheduler, job)[1:]
    cluster.delete(scheduler, job)
    if recipe == LEAK:  # now and then its launcher lingers too, and the tests want the same leak each time

        def only_the_remote_ranks_are_left():
            rest = left(cluster, user) - before - ranks(cluster, user, remote)
            cluster.signal(rest, signal.SIGKILL)
            return not rest

        wait_until(only_the_remote_ranks_are_left, "the launcher to end")
    leaked = ranks(cluster, user) - before
    assert leaked, "a plain delete was meant to leak"
    return job, leaked


def hosts_of(cluster, scheduler, job):
    """The host of the job script first."""
    if scheduler == "slurm":
        return cluster.run(f"scontrol show hostnames $(squeue -hj {job} -o %N)").stdout.split()
    if scheduler in ("pbs", "torque"):
        places = re.search(r"exec_host = (.*)", cluster.run(["qstat", "-f", job]).stdout)[1]
        return re.findall(r"(\w+)/", places)
    if scheduler == "lsf":
        return re.findall(r"node\d+", cluster.run(["bjobs", "-w", job]).stdout)
    table = cluster.run(["qstat", "-u", "*", "-g", "t", "-xml"]).stdout
    rows = re.findall(rf"<JB_job_number>{job}<.*?@(\w+)</queue_name>\s*<master>(\w+)", table, re.DOTALL)
    return list(dict.fromkeys(host for host, _ in sorted(rows, key=lambda row: row[1])))


def results(result, outcome):
    return {(row["host"], row["pid"]) for row in result["processes"] if outcome in (row["result"], row["verdict"])}


def places(processes):
    return {(process.host, process.pid) for process in processes}


def recap(output):
    """The play recap, as counts by host."""
    lines = output.rpartition("PLAY RECAP")[2].splitlines()[1:]
    return {line.split()[0]: {k: int(n) for k, n in re.findall(r"(\w+)=(\d+)", line)} for line in lines if line.strip()}


def job_variables(scheduler, job):
    """What a process needs in its environment to name the job."""
    if scheduler == "slurm":
        return {"SLURM_JOB_ID": job, "SLURM_JOBID": job}
    if scheduler in ("pbs", "torque"):
        version = {"PBS_VERSION": "TORQUE-6"} if scheduler == "torque" else {}
        return {"PBS_JOBID": f"{job}.head", "PBS_ENVIRONMENT": "PBS_BATCH", **version}
    if scheduler == "lsf":
        return {"LSB_JOBID": job, "LSB_JOBINDEX": "0"}
    return {"JOB_ID": job, "SGE_JOB_SPOOL_DIR": f"/var/spool/gridengine/execd/node1/active_jobs/{job}.1"}


def plant(cluster, name, host="node1", user="alice", env=None, command=None):
    """Start a detached process, with no other evidence than `env`, and return it."""
    cluster.run(f"setsid -f bash -c '{command or f'exec -a {name} sleep 600'}' &>/dev/null </dev/null", host, user, env)
    (process,) = wait_until(lambda: cluster.processes(user, f"^{name} ", [host]), name)
    return process


def serial(cluster, scheduler, script="", user="alice"):
    """A job whose processes all exist on return."""
    job = cluster.submit(scheduler, f"{script}\nsleep 600 & echo ready; wait $!", *ON_NODE1[scheduler], user=user)
    cluster.wait_for_output(scheduler, job, user=user)
    return job


def login(cluster, host, typed, user="alice", source="head"):
    session = cluster.spawn(["ssh", "-tt", host], source, user)
    session.stdin.write(typed.encode() + b"\n")
    session.stdin.flush()


def named(cluster, name, user="alice"):
    return wait_until(lambda: cluster.processes(user, f"^{name} "), name)
