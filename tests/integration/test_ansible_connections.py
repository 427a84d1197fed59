"""A local connection must never stand in for a node: a survey of the controller would call that node clean."""

import json

from tests.integration.cleaning import leak, left

LAB = {"nodes": 2, "schedulers": "slurm"}


def test_play_with_a_local_connection_still_reaches_the_nodes(cluster):
    job, _ = leak(cluster, "slurm", nodes=2)
    task = {"jobwarden.hpc.job_cleanup": {"job": job}}
    play = {"hosts": "localhost", "connection": "local", "gather_facts": False, "tasks": [task]}
    cluster.playbook(cluster.write("/tmp/play.yml", json.dumps([play])))
    assert left(cluster) == set()


def test_node_that_the_inventory_calls_local_is_a_failure_but_the_head_may_be(cluster):
    job, leaked = leak(cluster, "slurm", nodes=2)
    inventory = "[head]\nmaster ansible_connection=local\n[compute]\nnode1\nnode2 ansible_connection=local\n"
    done = cluster.playbook(
        "cleanup_job", "-i", cluster.write("/tmp/hosts", inventory, mode=0o644), job=job, check=False
    )
    assert done.returncode != 0
    assert "node2: its connection settings are wrong: its connection is local" in done.stdout
    assert left(cluster) == leaked
