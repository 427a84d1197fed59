"""Inventories as sites write them, with names and variables that were not chosen for jobwarden."""

import json

import pytest

from tests.integration.cleaning import LEAK, job_variables, plant, ranks, serial
from tests.lab.cluster import ROOT

LAB = {"nodes": 3, "schedulers": "slurm"}
PLAIN = "[compute]\nnode[1:3]\n"
SITES = {
    "aliases": "[compute]\nnode1\nc2 ansible_host=node2\nc3 ansible_host='node{{ 1 + 2 }}.lab.test'\n",
    "head that computes": "[head]\nmaster ansible_host=node1\n[compute]\nmaster\nnode[2:3]\n",
    "two spellings": "[compute]\nnode[1:2]\nnode3.lab.test\n[monitored]\nnode3\n",
    "management ports": "[compute]\nnode[1:3].lab.test\n[bmc]\nnode[1:3].ipmi.lab.test\n",
    "variables": f"{PLAIN}node1 owner=bob\n[all:vars]\nowner=root\njob=compute\nforce=never\nnodes=[1, 2]\n",
}


def play(cluster, name, inventory, *options, **variables):
    return cluster.playbook(name, "-i", cluster.write("/tmp/hosts.ini", inventory, mode=0o644), *options, **variables)


def orphans(cluster):
    return {plant(cluster, "orphan", host, env=job_variables("slurm", "9999")) for host in cluster.nodes}


@pytest.mark.parametrize("site", SITES)
def test_every_node_is_swept_listed_and_cleaned(cluster, site):
    given = SITES[site], "--limit", "compute"
    planted = orphans(cluster)
    job = cluster.start_mpi("slurm", LEAK, nodes=3)
    play(cluster, "sweep_orphans", *given, min_age=0)
    assert not planted & cluster.processes()
    play(cluster, "list_ranks", *given, report="/tmp/ranks.json")
    assert (
        sorted(row["host"] for row in json.loads(cluster.file("/tmp/ranks.json").read_text())["ranks"]) == cluster.nodes
    )
    play(cluster, "cleanup_job", *given, job=job)
    assert ranks(cluster) == set()


@pytest.mark.parametrize("entries", ["c3 ansible_host=node3", "node3\nnode3.lab.test"], ids=["alias", "twice"])
def test_limit_that_leaves_out_one_of_a_nodes_names_spares_it(cluster, entries):
    planted = orphans(cluster)
    job = cluster.start_mpi("slurm", LEAK, nodes=3)
    given = f"[compute]\nnode[1:2]\n{entries}\n", "--limit", "all,!c3,!node3.lab.test"
    swept = play(cluster, "sweep_orphans", *given, min_age=0)
    assert {process.host for process in planted & cluster.processes()} == {"node3"}
    assert ("node3: outside the limit" in swept.stdout) == ("c3" not in entries)
    assert "the limit leaves out node3" in play(cluster, "cleanup_job", *given, job=job, check=False).stdout
    assert {process.host for process in ranks(cluster)} == {"node3"}


def test_name_that_could_be_either_of_two_hosts_stops_the_cleanup_before_the_delete(cluster):
    job = cluster.start_mpi("slurm", LEAK, nodes=3)
    done = play(cluster, "cleanup_job", "node[1:3].lab.test\nnode3.ipmi.lab.test\n", job=job, check=False)
    assert "it could be node3.lab.test or node3.ipmi.lab.test" in done.stdout
    assert cluster.queue("slurm") == {job: "R"}


def test_owner_comes_from_the_caller_and_never_from_the_inventory(cluster):
    inventory = f"{PLAIN}[all:vars]\nowner=bob\nuser=bob\n"
    bobs, alices = serial(cluster, "slurm", user="bob"), serial(cluster, "slurm")
    assert "name a job" in play(cluster, "cleanup_job", inventory, jobid=alices, check=False).stdout
    assert cluster.queue("slurm") == {bobs: "R", alices: "R"}

    importer = [{"import_playbook": f"{ROOT}/playbooks/cleanup_job.yml", "vars": {"owner": "alice", "wait": True}}]
    play(cluster, cluster.write("/tmp/site.yml", json.dumps(importer)), inventory)
    assert cluster.queue("slurm") == {bobs: "R"}

    play(cluster, "submit_job", inventory, owner="alice", command="sleep 600")
    assert sorted(cluster.run("squeue -ho %u").stdout.split()) == ["alice", "bob"]
    assert "Only alice's processes" in play(cluster, "sweep_orphans", inventory, owner="alice").stdout


def test_host_with_wrong_settings_fails_the_event_rule_but_holds_up_no_other(cluster):
    planted = orphans(cluster)
    ended = [{"jobs": ["9999"], "owner": "alice", "hosts": cluster.nodes}]
    done = play(cluster, "end_leftovers", f"{PLAIN}node2 ansible_user=bob\n", ended=ended, check=False)
    assert done.returncode != 0
    assert {process.host for process in planted & cluster.processes()} == {"node2"}
