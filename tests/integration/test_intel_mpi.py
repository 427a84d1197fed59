"""Intel MPI, from Intel's wheel. Unlike MPICH's, its proxies do not show which launch they serve."""

import fcntl
import subprocess
import sys
from pathlib import Path

import pytest

from tests.integration.cleaning import left, places, ranks
from tests.integration.sweeping import sweep
from tests.integration.test_cleanup_leaks import assert_only_the_plain_delete_leaks, start_twins

HOME = Path(sys.prefix, "intel-mpi")
SET_UP = f"export I_MPI_ROOT={HOME}"


@pytest.fixture(scope="module", autouse=True)
def installed(needs_root):
    with open(f"{HOME}.lock", "w") as lock:  # another file has this fixture too
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (as_mpich := HOME / "lib/libmpich.so.12").exists():
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--prefix", HOME]
            subprocess.run([*pip, "impi-rt==2021.19.3"], check=True)
            as_mpich.symlink_to("libmpi.so.12")  # the two have one ABI


def test_leak_is_cleaned(cluster, scheduler):
    job, twin = start_twins(cluster, scheduler, "intel ssh setsid", before=SET_UP)
    assert_only_the_plain_delete_leaks(cluster, scheduler, job, twin)


def test_leak_is_swept_and_the_owners_other_job_is_spared(cluster):
    live = cluster.start_mpi("gridengine", "intel ssh plain", before=SET_UP)
    spared = left(cluster)
    cluster.delete("gridengine", cluster.start_mpi("gridengine", "intel ssh setsid", before=SET_UP))
    assert ranks(cluster) - spared
    sweep(cluster, "gridengine")
    assert (left(cluster), list(cluster.queue("gridengine"))) == (spared, [live])


def test_two_launches_of_one_job_are_listed_apart(cluster):
    launch = "/srv/bin/job.sh intel ssh plain"
    job = cluster.submit("slurm", f"{SET_UP}\n{launch} & {launch}", nodes=2)
    cluster.wait_for_output("slurm", job, times=4)
    rows = cluster.jobwarden("ranks", "--scheduler", "slurm")["ranks"]
    assert {(row["host"], row["pid"]) for row in rows} == places(ranks(cluster))
    assert {row["job"] for row in rows} == {job}
    names = {row["namespace"] for row in rows}
    assert [[row["rank"] for row in rows if row["namespace"] == name] for name in names] == [[0, 1], [0, 1]]
