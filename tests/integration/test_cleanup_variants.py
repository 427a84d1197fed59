"""Another site: cgroup tracking, the upstream name for the shepherd, and Python 3.9 on the nodes."""

import os

import pytest

from tests.integration.cleaning import LEAK, clean, leak, left, places, plant, results
from tests.lab import pythons
from tests.lab.cluster import Cluster, wait_until


@pytest.fixture(scope="module")
def python39():
    return pythons.obtain("3.9") or pytest.skip("there is no Python 3.9, nor micromamba or uv to get one")


@pytest.fixture(scope="module")
def lab(needs_root, python39):
    if not os.path.exists("/sys/fs/cgroup/freezer/tasks"):
        pytest.skip("this Slurm's cgroup tracking needs a version 1 freezer")
    with Cluster(binds=[python39.parents[1]], proctrack="cgroup", shepherd="upstream") as cluster:
        yield cluster


@pytest.mark.parametrize("recipe", [LEAK, "openmpi selfssh plain"])
def test_leak_is_cleaned_by_python_3_9(cluster, scheduler, python39, recipe):
    _, bobs = leak(cluster, scheduler, recipe, user="bob")
    job = cluster.start_mpi(scheduler, recipe)
    if scheduler == "gridengine":
        assert any(f"sge_shepherd-{job} " in cluster.run("ps -eo args", host).stdout for host in cluster.nodes)
    clean(cluster, scheduler, "--python", python39, job)
    assert left(cluster) == set()
    assert bobs <= left(cluster, "bob")


def test_jobs_cgroup_settles_it_whatever_the_uid(cluster):
    job = cluster.submit("slurm", "sleep 600 & echo ready; wait", "-w", "node1")
    cluster.wait_for_output("slurm", job)
    adopted, outsider = (plant(cluster, name, user="bob") for name in ("adopted", "outsider"))
    cluster.run(f"echo {adopted.pid} >/sys/fs/cgroup/freezer/slurm*/uid_2001/job_{job}/cgroup.procs", "node1")
    result = clean(cluster, "slurm", "--dry-run", job)
    assert {row["why"] for row in result["processes"]} == {"in the job's cgroup"}
    assert results(result, "would end") == places({adopted, *left(cluster)})
    clean(cluster, "slurm", job)
    assert left(cluster, "bob") == {outsider}


def test_process_that_cannot_die_is_named_fails_the_run_and_drains_its_node_on_request(cluster):
    job, leaked = leak(cluster, "slurm")
    stuck = min(leaked)
    # A frozen process is in state D, and not even KILL ends it.
    freezer = "/sys/fs/cgroup/freezer/stuck"
    cluster.run(
        f"mkdir {freezer}; echo {stuck.pid} >{freezer}/cgroup.procs; echo FROZEN >{freezer}/freezer.state", stuck.host
    )
    try:
        # Side by side, since each waits long for it.
        draining = cluster.spawn(
            ["jobwarden", "sweep", "--scheduler", "slurm", "--min-age", "0", "--grace", "0", "--drain"]
        )
        result = clean(cluster, "slurm", job, status=1)
        assert draining.wait() == 1
        reasons = cluster.run(["sinfo", "-hR", "-o", "%N %E"]).stdout
        assert reasons == f"{stuck.host} jobwarden: a process left by a job would not die\n"
        assert left(cluster) == {stuck}
    finally:
        cluster.run(f"echo THAWED >{freezer}/freezer.state", stuck.host)
        cluster.run(["scontrol", "update", f"node={stuck.host}", "state=resume"], check=False)
    assert results(result, "survived") == places([stuck])
    assert f"{stuck.host}: pid {stuck.pid} (/srv/bin/rank.mpich plain, state D in " in result["msg"]
    assert f"of job {job} would not die" in result["msg"]
    wait_until(lambda: not left(cluster), "the thawed process to die")
