"""A job whose script's host has died. It has a cluster of its own, since the node may stay down."""

import pytest

from tests.integration import workloads
from tests.integration.cleaning import clean
from tests.lab.cluster import wait_until

pytestmark = pytest.mark.slow
LAB = {"release": "current", "nodes": 2, "schedulers": "slurm", "proctrack": "linuxproc"}


def test_remote_workers_are_ended_when_the_scripts_host_is_dead(cluster):
    job = workloads.start(cluster, "slurm", ["ssh", "ssh-nohup"])
    cluster.run(["scontrol", "update", f"job={job}", "requeue=0"])
    with cluster.cut_off("node1"):
        cluster.run("scontrol update nodename=node1 state=down reason=dead")
        wait_until(lambda: job not in cluster.queue("slurm"), "the job to fail")
        # With ReturnToService=2, a reply that was already on its way can bring the node back.
        cluster.run("scontrol update nodename=node1 state=down reason=dead")
        result = clean(cluster, "slurm", "--deadline=10", job, status=1)
    assert not cluster.processes("alice", "^sleep", ["node2"]), (result["processes"], result["msg"])
