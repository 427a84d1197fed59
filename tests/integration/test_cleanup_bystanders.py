"""Each way in which an identifier of the job can match somebody else's process."""

import time

import pytest

from tests.integration.cleaning import (
    LEAK,
    ONE_PORT,
    clean,
    hosts_of,
    job_variables,
    left,
    login,
    named,
    places,
    plant,
    ranks,
    results,
    serial,
)
from tests.lab.cluster import wait_until

pytestmark = pytest.mark.on("current", "classic")


def exports(scheduler, job):
    return " ".join(f"{name}={value}" for name, value in job_variables(scheduler, job).items())


@pytest.mark.parametrize("recipe", ["openmpi ssh daemon", "mpich selfssh plain", "lam ssh plain"])
def test_same_users_other_job_is_untouched(cluster, scheduler, recipe):
    cluster.start_mpi(scheduler, recipe)
    others = left(cluster)
    job = cluster.start_mpi(scheduler, recipe)
    result = clean(cluster, scheduler, job)
    assert left(cluster) == others
    assert results(result, "stray") == set()


@pytest.mark.on("classic")  # Open MPI 5 gives ranks no such URI
def test_launch_with_the_same_pmix_namespace_is_untouched(cluster):
    job = cluster.start_mpi("gridengine", "openmpi selfssh plain")
    (rank,) = ranks(cluster, hosts=["node2"])
    environ = cluster.file(f"/proc/{rank.pid}/environ", "node2").read_text().split("\0")
    variables = dict(item.split("=", 1) for item in environ if item.startswith(("PMIX_", "OMPI_")))
    variables["OMPI_MCA_orte_hnp_uri"] = variables["OMPI_MCA_orte_hnp_uri"].rpartition(":")[0] + ":1"
    twin = plant(cluster, "twin", "node2", env=variables)
    clean(cluster, "gridengine", job)
    assert left(cluster) == {twin}


@pytest.mark.on("classic", "current")
def test_extra_group_counts_only_for_the_jobs_own_processes(cluster):
    cluster.run(
        "setsid -f setpriv --reuid alice --regid alice --groups $(seq -s, 65400 65500) sleep 601 &>/dev/null", "node1"
    )
    older = named(cluster, "sleep")
    time.sleep(0.02)  # start times count in hundredths
    job = serial(cluster, "gridengine", "setsid -f env -i sleep 602")
    cluster.run(
        "setsid -f setpriv --reuid bob --regid bob --groups $(seq -s, 65400 65500) sleep 603 &>/dev/null", "node1"
    )
    named(cluster, "sleep", "bob")
    # Grid Engine's own kill goes by the group, so only a dry run shows what we would do.
    rows = clean(cluster, "gridengine", "--dry-run", job)["processes"]
    assert [row["why"] for row in rows if row["command"] == "sleep 602"] == ["has the job's extra group"]
    assert not [row for row in rows if row["command"] in ("sleep 601", "sleep 603") and row["verdict"] == "member"]
    assert older <= left(cluster)


def test_variables_that_do_not_agree_or_fit_condemn_nothing(cluster, scheduler):
    following = str(int(serial(cluster, scheduler, user="bob")) + 1)
    variables = job_variables(scheduler, following)
    bystanders = {plant(cluster, "older", env=variables)}
    time.sleep(2.1)  # schedulers count whole seconds
    job = serial(cluster, scheduler)
    assert job == following
    other_cluster = {"SLURM_CLUSTER_NAME": "other", "SGE_ROOT": "/opt/other"}
    bystanders |= {
        plant(cluster, "lone", env={"JOB_ID": job, "SLURM_JOB_ID": job}),
        plant(cluster, "foreign", env={**variables, **other_cluster}),
        plant(cluster, "nested", env={**variables, "PBS_JOBID": "5.server"}),
    }
    strangers = {user: plant(cluster, "stranger", user=user, env=variables) for user in ("bob", "root")}
    member = plant(cluster, "member", env=variables)
    result = clean(cluster, scheduler, job)
    assert left(cluster) == bystanders
    assert (member.host, member.pid) in results(result, "ended")
    assert all(process in cluster.processes(user) for user, process in strangers.items())
    cluster.signal([strangers["root"]], 9)


def test_login_is_spared_even_with_the_jobs_variables(cluster, scheduler):
    job = serial(cluster, scheduler)
    login(cluster, "node1", f"export {exports(scheduler, job)}; (exec -a editor sleep 600) & exec bash")
    editor = named(cluster, "editor")
    result = clean(cluster, scheduler, job)
    assert editor <= left(cluster)
    assert places(editor) <= results(result, "spared")


def test_mpirun_by_hand_in_a_login_is_spared_on_every_host(cluster, scheduler):
    job = cluster.submit(scheduler, "sleep 600 & echo ready; wait", nodes=4)
    cluster.wait_for_output(scheduler, job)
    mpirun = "mpirun.mpich -launcher ssh -hosts node2,node3 /srv/bin/rank.mpich nompi"
    login(cluster, "node1", f"{exports(scheduler, job)} {mpirun}")
    by_hand = wait_until(lambda: len(found := ranks(cluster)) == 2 and found, "the ranks")
    assert places(by_hand) <= results(clean(cluster, scheduler, job), "spared")
    assert ranks(cluster) == by_hand


@pytest.mark.on("classic")  # with cgroups, Slurm itself kills it
def test_tmux_started_inside_the_job_is_spared_and_reported(cluster):
    job = serial(cluster, "slurm", "tmux new -d 'exec -a window sleep 600'")
    window = named(cluster, "window")
    assert places(window) <= results(clean(cluster, "slurm", job), "spared")
    assert window <= left(cluster)


@pytest.mark.on("classic")  # with cgroups, Slurm itself kills them
def test_daemons_restarted_from_a_root_job_and_their_later_jobs_are_spared(cluster):
    restart = "kill $(pgrep -x sge_execd); while pgrep -x sge_execd; do sleep 0.1; done; sge_execd"
    roots = serial(cluster, "slurm", restart, user="root")
    later = serial(cluster, "gridengine", "setsid -f sleep 601; env | grep ^SLURM_JOB_ID")
    assert f"SLURM_JOB_ID={roots}" in cluster.output("gridengine", later)
    before = left(cluster), cluster.processes("root", "sge_shepherd")
    clean(cluster, "slurm", roots)
    assert (left(cluster), cluster.processes("root", "sge_shepherd")) == before
    assert cluster.run("pgrep -x sge_execd", "node1").stdout
    # The variables that the later job inherited do not shield its own leftovers.
    clean(cluster, "gridengine", later)
    assert left(cluster) == set()
    cluster.run(restart + " </dev/null &>/dev/null", "node1")


def test_slurm_job_submitted_from_a_grid_engine_job_is_spared(cluster):
    parent = cluster.submit("gridengine", f"sbatch -N4 -o slurm.child.out /srv/bin/job.sh {LEAK}; sleep 600", nodes=4)
    cluster.wait_for_output("slurm", "child", times=4)
    child_ranks = ranks(cluster)
    clean(cluster, "gridengine", parent)
    assert ranks(cluster) == child_ranks
    (child,) = cluster.queue("slurm")
    clean(cluster, "slurm", child)
    assert left(cluster) == set()


def test_job_submitted_by_an_array_task_is_not_that_task(cluster):
    child = "sbatch -w node1 -o slurm.child.out --wrap 'setsid -f sleep 601; echo ready; sleep 601'"
    array = cluster.submit("slurm", f"{child}; sleep 600", "--array=1", "-w", "node1")
    wait_until(lambda: len(cluster.processes("alice", "^sleep 601")) == 2, "the child job")
    childs = cluster.processes("alice", "^sleep 601")
    clean(cluster, "slurm", f"{array}_1")
    assert cluster.processes("alice", "^sleep") == childs


def test_salloc_shell_is_spared(cluster):
    for host in ("head", "node1"):
        login(cluster, host, "salloc -w node1 bash", source="node2")
    wait_until(lambda: list(cluster.queue("slurm").values()) == ["R", "R"], "the allocations")
    shells = wait_until(
        lambda: len(found := cluster.processes("alice", "^bash$", ["head", "node1"])) == 2 and found, ""
    )
    for job in cluster.queue("slurm"):
        result = clean(cluster, "slurm", job)
        assert (result["hosts"]["asked"], results(result, "ended")) == (["node1"], set())
    assert shells == cluster.processes("alice", "^bash$", ["head", "node1"])


@pytest.mark.parametrize("persist", ["no", "600"])
def test_users_command_on_the_jobs_shared_ssh_connection_is_spared(cluster, persist):
    ssh = f"ssh -n -o ControlMaster=auto -o ControlPersist={persist} -S /tmp/mux{persist} node2"
    job = cluster.submit("slurm", f"{ssh} 'echo ready; sleep 600'", "-w", "node[1-2]", nodes=2)
    cluster.wait_for_output("slurm", job)
    cluster.spawn(f"{ssh} 'exec -a own sleep 600'", "node1", "alice")
    own = named(cluster, "own")
    assert not places(own) & results(clean(cluster, "slurm", job), "ended")
    assert own <= left(cluster)


def test_ssh_session_that_submitted_the_job_is_spared(cluster):
    submit = f"sbatch -N4 -o slurm.ssh.out /srv/bin/job.sh {LEAK}; setsid -f sleep 601; exec -a session sleep 600"
    cluster.spawn(["ssh", "node2", submit], "node3", "alice")
    cluster.wait_for_output("slurm", "ssh", times=4)
    own = named(cluster, "session") | cluster.processes("alice", "^sleep 601|^ssh node2 sbatch")
    (job,) = cluster.queue("slurm")
    clean(cluster, "slurm", job)
    assert left(cluster) == own


@pytest.mark.on("classic", "current")
def test_grid_engine_epilog_runs_to_its_end(cluster):
    epilog = "#!/bin/bash\ntouch ~/epilog.started\nuntil [[ -e ~/epilog.go ]]; do sleep 0.05; done\ntouch ~/epilog.done"
    with cluster.temporary("/srv/bin/epilog", epilog):
        cluster.run("qconf -mattr queue epilog /srv/bin/epilog all.q")
        try:
            job = cluster.start_mpi("gridengine", LEAK)
            master = hosts_of(cluster, "gridengine", job)[0]
            wait_until(lambda: cluster.queue("gridengine")[job] == "r", "the scheduler to see it run")
            cluster.run(["qdel", job])
            wait_until(cluster.file("/home/alice/epilog.started").exists, "the epilog")
            result = clean(cluster, "gridengine", job)
            assert (result["jobs"][0]["listed_as"], result["jobs"][0]["held_by"]) == ("dr", [master])
            assert ranks(cluster) == set()
            cluster.write("/home/alice/epilog.go", "")
            wait_until(cluster.file("/home/alice/epilog.done").exists, "the epilog's end", 20)
        finally:
            cluster.run("qconf -mattr queue epilog NONE all.q")


def test_cleanup_run_with_the_jobs_variables_spares_itself(cluster, scheduler):
    job = serial(cluster, scheduler)
    command = f"jobwarden cleanup --scheduler {scheduler} {job}; echo status $?"
    assert "status 0" in cluster.run(command, "node1", "alice", job_variables(scheduler, job)).stdout
    assert left(cluster) == set()


def test_next_job_on_the_same_hydra_port_survives_the_last_ones_grace(cluster):
    mpirun = f"{ONE_PORT}; mpirun.mpich -launcher ssh -genvnone -hosts node2,node3 /srv/bin/rank.mpich"
    slow = "ssh -n node2 'trap \"\" TERM; until [ -e ~/next.up ]; do sleep 0.1; done'"
    where = ("-w", "node[1-3]", "--exclusive")
    first = cluster.submit("slurm", f"{mpirun} plain & {slow}", *where, nodes=3)
    cluster.wait_for_output("slurm", first, times=2)
    second = cluster.submit("slurm", f"{mpirun} nompi", *where, nodes=3)
    running = cluster.spawn(["jobwarden", "cleanup", "--scheduler", "slurm", "--grace", "60", first])
    cluster.wait_for_output("slurm", second, times=2)
    its = cluster.processes("alice", "^/srv/bin/rank.mpich nompi")
    cluster.write("/home/alice/next.up", "")
    assert (running.wait(), len(its), ranks(cluster)) == (0, 2, its)


def test_what_the_job_started_outside_its_hosts_is_left_and_mentioned(cluster):
    job = serial(cluster, "slurm", "ssh -n node2 'exec -a worker sleep 600' &")
    worker = named(cluster, "worker")
    assert "ssh connections to 10.77.0.12" in clean(cluster, "slurm", job)["notes"][0]
    assert left(cluster) == worker
