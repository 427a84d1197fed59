"""Slurm jobs from salloc, whose launcher runs on a login node and whose ranks Slurm does not track."""

import pytest

from tests.integration.cleaning import clean, left, login, ranks
from tests.integration.sweeping import sweep
from tests.lab.cluster import wait_until

LAB = {"nodes": 3, "schedulers": "slurm"}
SALLOC = "salloc -N2 -w node1,node2"
LAUNCH = "/srv/bin/job.sh openmpi ssh nompi"
ITS_HOSTS = ["node1", "node2"]


def launched(cluster):
    wait_until(lambda: len(ranks(cluster)) == 2, "the ranks")
    (job,) = cluster.queue("slurm")
    return job


@pytest.mark.parametrize("typed", [False, True], ids=["script", "shell"])
def test_ranks_are_listed_and_ended_and_nothing_on_the_login_node_is(cluster, typed):
    if typed:
        login(cluster, "node3", f"{SALLOC} bash -c 'sleep 600 & {LAUNCH}; wait'")
    else:
        cluster.spawn(f"{SALLOC} bash -c 'sleep 600 & {LAUNCH}; wait'", "node3", "alice")
    job = launched(cluster)
    helper = cluster.processes("alice", "^sleep 600", ["node3"])
    assert [row["job"] for row in cluster.jobwarden("ranks", "--scheduler=slurm", job)["ranks"]] == [job, job]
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
