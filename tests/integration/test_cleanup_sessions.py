"""Slurm jobs from salloc, whose launcher runs on a login node and whose ranks Slurm does not track."""

import pytest

from tests.integration.cleaning import LEAK, MPI_DAEMON, clean, left, login, named, places, ranks, results, serial
from tests.integration.sweeping import sweep
from tests.lab.cluster import wait_until

LAB = {"nodes": 3, "schedulers": "slurm"}
SALLOC = "salloc -N2 -w node1,node2"
SALLOC_SHELL = f"{SALLOC} /srv/bin/foreground bash"  # tests/lab/foreground says why
LAUNCH = "/srv/bin/job.sh openmpi ssh nompi"
ITS_HOSTS = ["node1", "node2"]


def type_until(cluster, host, typed, started, **how):
    """Log in, type ahead, and return the processes that this was to start."""
    login(cluster, host, typed, **how)
    return wait_until(lambda: cluster.processes(matching=started), started)


def launched(cluster):
    wait_until(lambda: len(ranks(cluster)) == 2, "the ranks")
    (job,) = cluster.queue("slurm")
    return job


@pytest.mark.parametrize("typed", [False, True], ids=["script", "shell"])
def test_ranks_are_listed_and_ended_and_nothing_on_the_login_node_is(cluster, typed):
    if typed:
        type_until(cluster, "node3", f"{SALLOC_SHELL}\nsetsid -f sleep 600; {LAUNCH}", "^/srv/bin/rank")
    else:
        cluster.spawn(f"{SALLOC} bash -c 'setsid -f sleep 600; {LAUNCH}'", "node3", "alice")
    job = launched(cluster)
    helper = cluster.processes("alice", "^sleep 600", ["node3"])
    assert [row["job"] for row in cluster.jobwarden("ranks", "--scheduler=slurm", job)["ranks"]] == [job, job]
    if typed:  # salloc hangs up on mpirun, whose daemons would race us to end the ranks
        cluster.signal(cluster.processes("alice", MPI_DAEMON, ITS_HOSTS), 19)
    result = clean(cluster, "slurm", job)
    assert left(cluster, hosts=ITS_HOSTS) == set()
    assert {row["host"] for row in result["processes"]} == set(result["hosts"]["reached"]) == set(ITS_HOSTS)
    assert len(helper & left(cluster)) == 1
    assert "session is on node3" in result["notes"][0]


def test_login_node_that_cannot_be_read_is_named_and_fails_nothing(cluster):
    cluster.spawn(f"{SALLOC} sleep 600", "node3", "alice")
    (job,) = wait_until(lambda: [job for job, state in cluster.queue("slurm").items() if state == "R"], "the job")
    with cluster.frozen("node3", "sshd"):
        result = clean(cluster, "slurm", "--deadline=6", job)
    assert (result["jobs"][0]["deleted"], "node3: ssh timed out" in result["notes"][0]) == (True, True)


def test_script_that_we_started_under_salloc_ends_with_its_job(cluster):
    job = cluster.jobwarden("submit", "--scheduler=slurm", "--allocate", "--", "sleep", "777", user="alice")["job"]
    wait_until(lambda: cluster.processes("alice", "^sleep 777", ["head"]), "the command")
    clean(cluster, "slurm", job)
    wait_until(lambda: not left(cluster, hosts=["head"]), "salloc, the script and the command to end")


def test_sweep_spares_a_launch_whose_launcher_left_a_live_session(cluster):
    cluster.spawn(f"{SALLOC} bash -c 'sleep 1; {LAUNCH}; sleep 600'", "node3", "alice")
    launched(cluster)
    its = ranks(cluster)
    cluster.signal(cluster.processes("alice", r"^\S*orted ", ITS_HOSTS), 19)
    cluster.signal(cluster.processes("alice", r"^\S*(mpirun\S*|ssh) ", ["node3"]), 9)
    wait_until(lambda: not cluster.processes("alice", r"^\S*(mpirun\S*|ssh) ", ["node3"]), "the launcher to die")
    sweep(cluster, "slurm")
    assert ranks(cluster) == its


def test_launcher_that_has_shed_the_jobs_variables_is_still_the_sessions(cluster):
    launch = "mpirun.openmpi --bind-to none --host node1,node2 /srv/bin/rank.openmpi nompi"
    cluster.spawn(f"{SALLOC} bash -c 'unset SLURM_JOBID; {launch}; true'", "node3", "alice")
    clean(cluster, "slurm", launched(cluster))
    assert left(cluster, hosts=ITS_HOSTS) == set()


def test_ranks_of_a_job_that_is_completing_are_ended(cluster):
    with cluster.epilog_hangs("node1"):
        cluster.spawn(f"{SALLOC} {LAUNCH}", "head", "alice")
        job = launched(cluster)
        cluster.run(["scancel", job])
        wait_until(lambda: cluster.queue("slurm")[job] == "CG", "the job to be completing")
        assert len(ranks(cluster)) == 2
        clean(cluster, "slurm", job)
        assert left(cluster, hosts=ITS_HOSTS) == set()


def test_script_that_goes_on_to_its_next_launch_is_named_and_fails_the_cleanup(cluster):
    cluster.write("/srv/bin/steps", "#!/bin/sh\nwhile :; do ssh -n node1 exec -a step sleep 600; done\n")
    cluster.spawn(f"{SALLOC} /srv/bin/steps", "node3", "alice")
    named(cluster, "step")
    (job,) = cluster.queue("slurm")
    assert "/srv/bin/steps" in clean(cluster, "slurm", job, status=1)["msg"]


@pytest.mark.parametrize(
    "text",
    ["#!/bin/sh\nsleep 600; ssh node1 true\n", "#!/usr/bin/python3\nimport time; time.sleep(600)\n"],
    ids=["sh", "python"],
)
def test_script_that_has_yet_to_launch_fails_each_cleanup_until_it_is_gone(cluster, text):
    cluster.spawn(f"{SALLOC} {cluster.write('/srv/bin/steps', text)}", "node3", "alice")
    script = wait_until(lambda: cluster.processes(matching=r"^/\S+ /srv/bin/steps"), "the script")
    (job,) = cluster.queue("slurm")
    for _ in range(2):
        assert "/srv/bin/steps" in clean(cluster, "slurm", job, status=1)["msg"]
    cluster.signal(script, 9)
    clean(cluster, "slurm", job)


def test_persons_shell_with_a_start_up_file_is_no_script(cluster):
    type_until(cluster, "node3", f"{SALLOC_SHELL} --rcfile /etc/bash.bashrc\nsleep 600", "^sleep 600")
    assert clean(cluster, "slurm", *cluster.queue("slurm"))["jobs"][0]["deleted"]


@pytest.mark.parametrize("start", [SALLOC_SHELL, "srun -N2 -w node1,node2 --pty bash"], ids=["salloc", "srun"])
def test_login_that_is_opened_from_the_jobs_shell_keeps_what_it_started(cluster, start):
    cluster.write("/srv/bin/work", "#!/bin/bash\nnohup bash -c 'exec -a own sleep 600' &>/dev/null &\nexec bash\n")
    own = type_until(cluster, "node3", f"{start}\nssh -t node2 /srv/bin/work", "^own ")
    (job,) = cluster.queue("slurm")
    assert places(own) <= results(clean(cluster, "slurm", "--dry-run", job), "spared")
    clean(cluster, "slurm", job)
    assert own <= left(cluster)


def test_cleanup_that_is_typed_in_the_salloc_shell_outlasts_the_hangup(cluster):
    wait = "until test -e go; do sleep 0.1; done"
    typed = f"/srv/bin/job.sh {LEAK} </dev/null & {wait}; jobwarden cleanup --scheduler slurm $SLURM_JOB_ID >said"
    type_until(cluster, "head", f"PATH={cluster.path} {SALLOC_SHELL} --norc\n{typed}", "^/srv/bin/rank", source="node3")
    launched(cluster)
    cluster.write("/home/alice/go", "")
    said = cluster.file("/home/alice/said")
    wait_until(lambda: said.exists() and "No leftovers" in said.read_text(), "the report")
    assert left(cluster, hosts=ITS_HOSTS) == set()


def test_cleanup_inside_the_job_is_refused_before_the_delete(cluster):
    job = serial(cluster, "slurm", "jobwarden cleanup --scheduler slurm $SLURM_JOB_ID")
    assert f"running inside job {job}" in cluster.output("slurm", job)
    assert cluster.queue("slurm") == {job: "R"}


def test_job_that_another_job_submitted_over_ssh_is_not_claimed_by_that_connection(cluster):
    submit = f"ssh -n head sbatch --wait -N2 -w node1,node2 --wrap \\'/srv/bin/job.sh {LEAK}\\'"
    parent = cluster.submit("slurm", submit, "-w", "node1")
    wait_until(lambda: len(ranks(cluster)) == 2, "the ranks")
    (child,) = cluster.queue("slurm").keys() - {parent}
    clean(cluster, "slurm", child)
    assert ranks(cluster) == set()
