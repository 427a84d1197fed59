"""Every known way for a job to leak. bob's twin job gets a plain delete, to show that there is something to clean."""

import signal

import pytest

from tests.integration.cleaning import MPI_DAEMON, clean, hosts_of, left, places, ranks, results
from tests.lab.cluster import SCHEDULERS, wait_until

pytestmark = pytest.mark.on("current", "classic")

# Each of these leaks under both schedulers. `make test` runs it under those named, and `make test-all` under both.
BOTH = {
    "mpich ssh setsid": "gridengine slurm",
    "mpich ssh daemon": "slurm",
    "mpich ssh forker": "gridengine",
    "mpich ssh pidns": "slurm",
    "mpich selfssh noterm": "slurm",
    "openmpi ssh daemon": "gridengine slurm",
    "openmpi ssh forker": "slurm",
    "openmpi selfssh plain": "gridengine slurm",
    "openmpi selfssh stop": "gridengine",
    "openmpi selfssh envi": "gridengine slurm",
    "lam ssh plain": "gridengine",
    "lam ssh noterm": "slurm",
    "lam ssh stop": "gridengine",
}
WITHOUT_CGROUPS = pytest.mark.on("classic")
RECIPES = [
    *(
        pytest.param(scheduler, recipe, "loose", marks=[] if scheduler in usual else [pytest.mark.slow])
        for scheduler in SCHEDULERS
        for recipe, usual in BOTH.items()
    ),
    ("gridengine", "mpich native daemon", "tight"),
    pytest.param("slurm", "openmpi srun daemon", "", marks=WITHOUT_CGROUPS),
    pytest.param("slurm", "openmpi native daemon", "", marks=WITHOUT_CGROUPS),
    pytest.param("slurm", "mpich srun daemon", "", marks=WITHOUT_CGROUPS),
    pytest.param("slurm", "mpich native daemon", "", marks=WITHOUT_CGROUPS),
]
TIDY = "for n in node{1..4}; do ssh $n 'rm -rf /tmp/{ompi.,prte,lam-}* /dev/shm/*_segment.*; ipcrm -a'; done"


def start_twins(cluster, scheduler, recipe, pe="loose", before="", ranks_per_host=1):
    script = f"{before}\nRANKS_PER_HOST={ranks_per_host} exec /srv/bin/job.sh {recipe}"
    jobs = {user: cluster.submit(scheduler, script, nodes=4, user=user, pe=pe) for user in ("alice", "bob")}
    for user, job in jobs.items():
        cluster.wait_for_output(scheduler, job, times=4 * ranks_per_host, user=user)
    return jobs["alice"], jobs["bob"]


def assert_only_the_plain_delete_leaks(cluster, scheduler, job, twin, always_leaks=True):
    cluster.delete(scheduler, twin)
    wait_until(lambda: left(cluster, "bob"), "a plain delete to leak", 2)  # a forker can slip through one look
    result = clean(cluster, scheduler, job)
    assert left(cluster) == set()
    assert wait_until(lambda: left(cluster, "bob"), "the twin's leak, which was to be spared", 2)
    assert result["changed"]
    assert result["jobs"][0]["deleted"]
    if always_leaks or result["processes"]:
        assert {row["user"] for row in result["processes"]} == {"alice"}
    return result


@pytest.mark.parametrize(("scheduler", "recipe", "pe"), RECIPES)
def test_leak_is_cleaned(cluster, scheduler, recipe, pe):
    job, twin = start_twins(cluster, scheduler, recipe, pe)
    # Now and then Grid Engine catches every helper of a tight job, so that needs more than one twin.
    for _ in range(3 if pe == "tight" else 0):
        cluster.delete(scheduler, twin)
        leaked = left(cluster, "bob")
        twin = cluster.start_mpi(scheduler, recipe, pe=pe, user="bob")
        if leaked:
            break
    if recipe.endswith("stop"):
        wait_until(lambda: cluster.run("ps -U alice,bob -o s=", host="node3").stdout.count("T") == 2, "stopped ranks")
    assert_only_the_plain_delete_leaks(cluster, scheduler, job, twin, always_leaks=pe != "tight")


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_ranks_under_hung_daemons_are_cleaned(cluster, scheduler, mpi):
    job, twin = start_twins(cluster, scheduler, f"{mpi} ssh plain")
    for user, its in (("alice", job), ("bob", twin)):
        remote = hosts_of(cluster, scheduler, its)[1:]
        cluster.signal(cluster.processes(user, MPI_DAEMON, remote), signal.SIGSTOP)
    assert_only_the_plain_delete_leaks(cluster, scheduler, job, twin)


@pytest.mark.on("classic")  # with systemd, its session would tie it to the job
def test_process_with_no_evidence_is_a_stray_that_lives_and_fails_nothing(cluster, scheduler):
    job = cluster.start_mpi(scheduler, "openmpi ssh scrub")
    remote = hosts_of(cluster, scheduler, job)[1:]
    helpers = wait_until(
        lambda: len(found := cluster.processes("alice", "^sleep 3600", remote)) == 3 and found, "the helpers' exec"
    )
    result = clean(cluster, scheduler, job)
    assert left(cluster, hosts=remote) == helpers
    assert results(result, "stray") >= places(helpers)


@pytest.mark.on("classic", "current")
def test_term_comes_first_and_kill_only_for_those_that_ignore_it(cluster):
    obedient = cluster.start_mpi("gridengine", "mpich ssh setsid")
    rows = clean(cluster, "gridengine", "--grace", "20", obedient)["processes"]  # a busy host is slow to end them
    assert {tuple(row["signals"]) for row in rows} == {("TERM",)}
    deaf = cluster.start_mpi("gridengine", "lam ssh noterm")
    remote = hosts_of(cluster, "gridengine", deaf)[1:]
    cluster.signal(cluster.processes("alice", "lamd", remote), signal.SIGKILL)
    orphans = places(ranks(cluster, hosts=remote))
    rows = clean(cluster, "gridengine", deaf)["processes"]
    assert [row["signals"] for row in rows if (row["host"], row["pid"]) in orphans] == [["TERM", "KILL"]] * 3
    assert left(cluster) == set()


def mpi_files(cluster, user):
    names = "-name '*_segment.*' -o -name 'prte*.*' -prune -o -name 'jf.*' -o -name 'pid.*' -o -name 'lam-*@*'"
    listing = f"find /tmp /dev/shm -user {user} \\( {names} \\); ipcs | grep {user} | grep -v dest"
    return [line for host in cluster.nodes for line in cluster.run(listing, host, check=False).stdout.splitlines()]


@pytest.mark.parametrize("recipe", ["openmpi selfssh noterm", "lam ssh noterm"])
def test_shared_memory_and_session_files_go_too(cluster, scheduler, recipe):
    cluster.run(TIDY)
    job, twin = start_twins(cluster, scheduler, recipe, before="export LAM_TRANSPORT=sysv", ranks_per_host=2)
    twins_files = mpi_files(cluster, "bob")
    assert len(mpi_files(cluster, "alice")) >= 12
    result = cluster.jobwarden("cleanup", "--scheduler", scheduler, "--grace", "0", job)
    assert mpi_files(cluster, "alice") == []
    assert mpi_files(cluster, "bob") == twins_files
    assert {row["result"] for row in result["files"]} <= {"removed"}
    assert len(ranks(cluster, "bob")) == 8
    assert cluster.queue(scheduler)[twin] in "Rrt"


@pytest.mark.on("classic", "current")
def test_lams_segments_go_even_when_grid_engine_has_removed_their_registry_first(cluster):
    cluster.run(TIDY)
    job = cluster.start_mpi("gridengine", "lam ssh noterm", before="export LAM_TRANSPORT=sysv", ranks_per_host=2)
    assert any(line.startswith("0x") for line in mpi_files(cluster, "alice"))
    slow = '#!/bin/sh\n/usr/bin/qdel "$@"\nwhile qstat -j "$1" >/dev/null 2>&1; do sleep 0.1; done\n'
    with cluster.temporary("/srv/bin/qdel", slow):
        clean(cluster, "gridengine", job)
    assert mpi_files(cluster, "alice") == []


@pytest.mark.on("classic")  # the current cluster's /proc/sys is read-only
def test_ids_from_a_lam_in_another_ipc_namespace_remove_nothing_of_the_hosts(cluster):
    # Its ids begin at 0, and the host's are made to.
    for kind, call in (("shm", "shmget(0, 4096, 0o600)"), ("sem", "semget(0, 1, 0o600)")):
        cluster.run(f"ipcrm --all={kind}; echo 0 >/proc/sys/kernel/{kind}_next_id", "node1")
        cluster.run(["python3", "-c", f"import ctypes; ctypes.CDLL(None).{call}"], "node1", "alice")
    before = cluster.run("ipcs -ms", "node1").stdout
    assert before.count("0x00000000 0 ") == 2
    lam = "lamboot -ssi boot rsh; mpirun.lam -ssi rpi sysv -np 2 /srv/bin/rank.lam noterm"
    job = cluster.submit("slurm", f"exec unshare --user --map-current-user --ipc bash -c '{lam}'", "-w", "node1")
    cluster.wait_for_output("slurm", job, times=2)
    clean(cluster, "slurm", job)
    assert cluster.run("ipcs -ms", "node1").stdout == before


def test_job_is_not_taken_for_its_task_prolog_whose_variables_it_keeps(cluster):
    with cluster.slurm_setting("TaskProlog=/bin/true"):
        job, twin = start_twins(cluster, "slurm", "openmpi selfssh plain", before="echo $SLURM_SCRIPT_CONTEXT")
        assert "prolog_task" in cluster.output("slurm", job)
        assert_only_the_plain_delete_leaks(cluster, "slurm", job, twin)
