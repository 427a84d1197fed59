"""Inventories as sites write them, with names and variables that were not chosen for jobwarden."""

import json

import pytest

from tests.integration.cleaning import LEAK, job_variables, plant, ranks, recap, serial
from tests.lab.cluster import ROOT

LAB = {"nodes": 3, "schedulers": "slurm"}
PLAIN = "[compute]\nnode[1:3]\n"
SITES = {
    "aliases": "[compute]\nnode1\nc2 ansible_host=node2\nc3 ansible_host='node{{ 1 + 2 }}.lab.test'\n",
    "head that computes": "[head]\nmaster ansible_host=node1\n[compute]\nmaster\nnode[2:3]\n",
    "head with two aliases": "[head]\nmaster ansible_host=node1\n[compute]\nc1 ansible_host=node1\nnode[2:3]\n",
    "alias and management port": "[compute]\nnode[1:2]\nc3 ansible_host=node3\n[bmc]\nnode3.ipmi.lab.test\n",
    "two spellings": "[compute]\nnode[1:2]\nnode3.lab.test\n[monitored]\nnode3\n",
    "management ports": "[compute]\nnode[1:3].lab.test\n[bmc]\nnode[1:3].ipmi.lab.test\n",
    "variables": f"{PLAIN}node1 owner=bob\n[all:vars]\nowner=root\njob=compute\nforce=never\nnodes=[1, 2]\n"
    "ansible_user={{ owner | replace('bob', 'root') }}\n",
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


@pytest.mark.parametrize(
    ("entries", "refused"),
    [
        ("c3 ansible_host=node3", "c3"),
        ("node3\nnode3.lab.test", "node3.lab.test"),
        ("node3.lab.test\n[maintenance]\nnode3", "maintenance"),
        ("node3\n[maintenance]\nnode3.lab.test", "maintenance"),
        ("c3 ansible_host=node3\n[head]\nmaster ansible_host=node3", "c3"),
    ],
    ids=["alias", "twice", "short name elsewhere", "full name elsewhere", "head's other alias"],
)
def test_limit_that_leaves_out_one_of_a_nodes_names_spares_it(cluster, entries, refused):
    planted = orphans(cluster)
    job = cluster.start_mpi("slurm", LEAK, nodes=3)
    given = f"[compute]\nnode[1:2]\n{entries}\n", "--limit", f"!{refused}"
    swept = play(cluster, "sweep_orphans", *given, min_age=0)
    assert {process.host for process in planted & cluster.processes()} == {"node3"}
    assert ("node3: outside the limit" in swept.stdout) == (refused != "c3")
    assert "the limit leaves out node3" in play(cluster, "cleanup_job", *given, job=job, check=False).stdout
    assert {process.host for process in ranks(cluster)} == {"node3"}


def test_recap_has_the_alias_and_a_limit_on_management_ports_spares_no_node(cluster):
    orphans(cluster)
    inventory = "[compute]\nnode[1:2].lab.test\nc3 ansible_host=node3\n[bmc]\nnode[1:3].ipmi.lab.test\n"
    done = play(cluster, "sweep_orphans", inventory, "--limit", "!bmc", min_age=0)
    assert recap(done.stdout).keys() == {"node1.lab.test", "node2.lab.test", "c3"}
    assert cluster.processes(matching="^orphan") == set()


def test_guest_that_is_reached_through_a_node_is_not_taken_for_it(cluster):
    job = cluster.start_mpi("slurm", LEAK, nodes=3)
    play(cluster, "cleanup_job", "[compute]\nnode[1:2]\n[guests]\nvm ansible_host=node3 ansible_port=2222\n", job=job)
    assert ranks(cluster) == set()


def test_name_that_could_be_either_of_two_hosts_stops_the_cleanup_before_the_delete(cluster):
    job = cluster.start_mpi("slurm", LEAK, nodes=3)
    done = play(cluster, "cleanup_job", "node[1:3].lab.test\nnode3.ipmi.lab.test\n", job=job, check=False)
    assert "it could be node3.lab.test or node3.ipmi.lab.test" in done.stdout
    assert cluster.queue("slurm") == {job: "R"}


def importing(cluster, *before, **variables):
    plays = [*before, {"import_playbook": f"{ROOT}/playbooks/cleanup_job.yml", "vars": variables}]
    return cluster.write("/tmp/site.yml", json.dumps(plays))


def test_owner_comes_from_the_caller_and_never_from_the_inventory(cluster):
    inventory = f"{PLAIN}[all:vars]\nowner=bob\n"
    bobs, first, second = serial(cluster, "slurm", user="bob"), serial(cluster, "slurm"), serial(cluster, "slurm")
    assert "name a job" in play(cluster, "cleanup_job", inventory, check=False).stdout
    assert "not to bob" in play(cluster, importing(cluster, job=first, owner="bob"), inventory, check=False).stdout
    assert cluster.queue("slurm").keys() == {bobs, first, second}

    earlier = {"hosts": "localhost", "gather_facts": False, "tasks": [{"set_fact": {"job": first}}]}
    play(cluster, importing(cluster, earlier, wait=True), inventory)
    assert cluster.queue("slurm").keys() == {bobs, second}
    assert "Only alice's processes" in play(cluster, "sweep_orphans", inventory, owner="alice").stdout


@pytest.mark.parametrize(
    ("given", "submitted"), [({"owner": "alice"}, ["alice"]), ({"user": "alice"}, ["alice"]), ({}, [])]
)
def test_job_is_never_submitted_as_the_inventorys_user_or_owner(cluster, given, submitted):
    play(
        cluster,
        "submit_job",
        f"{PLAIN}[all:vars]\nuser=bob\nowner=carol\n",
        command="sleep 600",
        check=bool(given),
        **given,
    )
    assert cluster.run("squeue -ho %u").stdout.split() == submitted


def test_owner_that_refers_to_an_undefined_variable_submits_nothing(cluster):
    plays = [{"import_playbook": f"{ROOT}/playbooks/submit_job.yml", "vars": {"owner": "{{ mistyped }}"}}]
    playbook = cluster.write("/tmp/site.yml", json.dumps(plays), mode=0o644)
    done = cluster.playbook(playbook, command="sleep 600", user="carol", check=False)
    assert ("owner is set, but has no value" in done.stdout, cluster.queue("slurm")) == (True, {})


@pytest.mark.parametrize("name", ["job", "leftovers_only"])
def test_option_that_refers_to_an_undefined_variable_deletes_nothing(cluster, name):
    job = serial(cluster, "slurm")
    done = cluster.playbook(importing(cluster, owner="alice", **{name: "{{ mistyped }}"}), check=False)
    assert (done.returncode, f"{name} is set, but has no value" in done.stdout) == (2, True)
    assert cluster.queue("slurm") == {job: "R"}


def test_host_with_wrong_settings_fails_the_event_rule_but_holds_up_no_other(cluster):
    planted = orphans(cluster)
    ended = [{"jobs": ["9999"], "owner": "alice", "hosts": cluster.nodes}]
    done = play(cluster, "end_leftovers", f"{PLAIN}node2 ansible_user=bob\n", ended=ended, check=False)
    assert done.returncode != 0
    assert {process.host for process in planted & cluster.processes()} == {"node2"}
