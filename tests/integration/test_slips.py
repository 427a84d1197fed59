"""Slips of the keyboard and inventories written for something else, through every playbook that can destroy.

The rules themselves have tables in tests/unit/fronts. Here each kind meets a real job and real orphans once.
"""

import json
import re

import pytest

from tests.integration.cleaning import LEAK, job_variables, left, plant, recap, serial
from tests.lab.cluster import ROOT

LAB = {"nodes": 3, "schedulers": "slurm"}
PLAIN = "[compute]\nnode[1:3]\n"
NODE3 = "10.77.0.13"
GONE = job_variables("slurm", "9999")
ENDED = {"ended": [{"jobs": ["9999"], "owner": "alice", "hosts": ["node1", "node2", "node3"]}]}


def play(cluster, name, typed="", inventory=PLAIN, *options, **more):
    hosts = cluster.write("/tmp/hosts.ini", inventory, mode=0o644)
    return cluster.playbook(name, "-i", hosts, *(["-e", typed] if typed else []), *options, check=False, **more)


def orphans(cluster):
    return {plant(cluster, "orphan", host, env=GONE) for host in cluster.nodes}


def test_no_slip_destroys_anything(cluster):
    orphans(cluster)
    job = serial(cluster, "slurm")
    before = left(cluster)
    precious = cluster.write("/tmp/precious", "as it was")
    foreign = f"{PLAIN}[all:vars]\nreport={precious}\nhtml={precious}\nmin_age=0\nstrays=kill\nall_jobs=true\n"
    outside_compute = "[compute]\nnode1\n[gpu]\nnode2 dry_run=true\n"
    assert "would end 2" in play(cluster, "sweep_orphans", "min_age=0", outside_compute, "--limit", "node1,gpu").stdout
    # As AWX hands an artifact to the next step of a workflow.
    step = f"job: '{{{{ jobwarden_sweep.stuck_jobs }}}}'\njobwarden_sweep:\n  stuck_jobs:\n  - !unsafe '{job}_1'\n"
    for name, typed, inventory, status, words in [
        ("cleanup_job", "@" + cluster.write("/tmp/step.yml", step), PLAIN, 0, f"job {job}_1"),
        ("cleanup_job", f"job={job} dry_run=true", foreign, 0, "Would delete 1 job"),
        ("cleanup_job", f"job={job} user=bob", PLAIN, 2, "Did you mean owner?"),
        ("cleanup_job", f"job={job} dry_run", PLAIN, 2, "NAME=VALUE"),
        ("cleanup_job", "owner=alice", foreign, 2, "all_jobs"),
        ("sweep_orphans", "", foreign, 0, "named jobwarden_report, jobwarden_html"),
        ("sweep_orphans", "min_age=0 dry_run=yes", PLAIN, 0, "would end 3 processes"),
        ("sweep_orphans", "min_age=0 jobwarden_compute_group=nodes", PLAIN, 2, "no such group"),
        ("end_leftovers", json.dumps({**ENDED, "dry_run": True}), PLAIN, 0, "ould end 3 processes"),
        ("submit_job", "owner=alice command=true dry_run=true", PLAIN, 0, "Would submit"),
    ]:
        done = play(cluster, name, typed, inventory)
        assert (done.returncode, words in done.stdout) == (status, True), done.stdout
        assert (left(cluster), cluster.queue("slurm")) == (before, {job: "R"}), typed
    assert cluster.file(precious).read_text() == "as it was"


def test_each_host_keeps_its_own_protections_under_any_alias(cluster):
    """The task lands on node1, whose values would end everything."""
    inventory = f"""
[compute]
node1 jobwarden_strays=kill
node2 jobwarden_strays=kill
node3
[shared]
node2 exempt_users=bob
two ansible_host=node2.lab.test strays=report
[fragile]
db ansible_host={NODE3} jobwarden_enforce=false
"""
    planted = orphans(cluster)
    strays = {plant(cluster, "stray", host) for host in cluster.nodes}
    others = {user: {plant(cluster, "other", host, user, job_variables("slurm", id)) for host in ("node1", "node2")}
              for user, id in (("bob", "9998"), ("carol", "9997"))}  # fmt: skip
    done = play(cluster, "sweep_orphans", "min_age=0 exempt_users=carol", inventory, "--limit", "compute")
    assert done.returncode == 0, done.stdout
    assert {process.host for process in planted & left(cluster)} == {"node3"}
    assert {process.host for process in strays & left(cluster)} == {"node2", "node3"}
    assert {process.host for process in left(cluster, "bob")} == {"node2"}
    assert left(cluster, "carol") == others["carol"]

    again = plant(cluster, "again", "node1", env=GONE)
    assert play(cluster, "end_leftovers", json.dumps(ENDED), inventory).returncode == 0
    assert {process.host for process in {again, *planted} & left(cluster)} == {"node3"}


def test_exclusion_holds_under_an_address_and_a_dns_name_in_another_group(cluster):
    planted = orphans(cluster)
    inventory = f"{PLAIN}[fragile]\ndb ansible_host={NODE3}\nweb ansible_host=node2.lab.test\n"
    mistyped = play(cluster, "sweep_orphans", "min_age=0", inventory, "--limit", "compute:!fragle")
    assert (mistyped.returncode, "Did you mean !fragile?" in mistyped.stdout) == (2, True)
    assert play(cluster, "sweep_orphans", "min_age=0", inventory, "--limit", "!fragile").returncode == 0
    assert {process.host for process in planted & left(cluster)} == {"node2", "node3"}


def test_host_in_the_limit_is_swept_or_fails_the_sweep(cluster):
    """node2 is outside the compute group, and node3 is missing, as one that is disabled in AWX is."""
    planted = orphans(cluster)
    typed = "min_age=0 prometheus=/tmp/sweep.prom write_on=head"
    done = play(cluster, "sweep_orphans", typed, "[compute]\nnode1\n[gpu]\nnode2\n", "--limit", "node1,node2,node3")
    assert {process.host for process in planted & left(cluster)} == {"node3"}
    assert (done.returncode, "node3: it is not in the inventory" in done.stdout) == (2, True)
    metrics = cluster.file("/tmp/sweep.prom").read_text().splitlines()
    assert {"jobwarden_sweep_success 0", "jobwarden_sweep_hosts_failed 1"} < set(metrics)


@pytest.mark.parametrize(
    ("entry", "typed", "status", "words"),
    [
        ("", "", 0, "node3: not among the inventory's compute hosts"),
        ("", "awx_job_id=1", 2, "node3: it is not in the inventory"),
        ("cn3 ansible_host=10.77.0.203", "", 2, "cn3: neither its name nor its address"),
    ],
)
def test_host_that_the_inventory_lacks_is_never_passed_over_in_silence(cluster, entry, typed, status, words):
    done = play(cluster, "sweep_orphans", typed, f"[compute]\nnode[1:2]\n{entry}\n")
    assert (done.returncode, words in done.stdout) == (status, True), done.stdout


@pytest.mark.parametrize("inventory", ["[head]\nmaster ansible_host=head\n[compute]\n", ""])
def test_empty_slice_succeeds_and_sweeps_nothing(cluster, inventory):
    planted = orphans(cluster)
    done = play(cluster, "sweep_orphans", "min_age=0 sliced=true awx_job_id=1", inventory)
    assert (done.returncode, left(cluster)) == (0, planted), done.stdout


def test_answer_is_last_after_four_banners_and_awx_is_logged(cluster):
    job = cluster.start_mpi("slurm", LEAK, nodes=3)
    typed = f"job={job},9876 awx_job_id=41 awx_user_name=dana"
    node_named_as_a_group = f"{PLAIN}[node3]\nbystander\n"
    done = play(cluster, "cleanup_job", typed, node_named_as_a_group, env={"ANSIBLE_SHOW_CUSTOM_STATS": "1"}).stdout
    shown, _, artifacts = done.partition("CUSTOM STATS")
    banners = re.split(r"(?m)^(?:PLAY|TASK) .*\*$", shown)[1:]
    assert len(banners) == 5 and "Deleted 1 job" in banners[3]
    assert "Deleted 1 job" in banners[3].strip().splitlines()[-2], "only the task's own host may follow the answer"
    assert (recap(shown)["node3"]["changed"], "bystander" in shown) == (1, False)
    artifact = json.loads(artifacts[artifacts.index("{") :])["jobwarden_cleanup"]
    assert (artifact["jobs"], artifact["not_found"]) == ([job], ["9876"])
    logged = cluster.run("cat /var/log/jobwarden/*.jsonl").stdout.splitlines()
    assert ("awx", "dana", "41") in {
        (e.get("via"), e.get("awx_user"), e.get("awx_job")) for e in map(json.loads, logged)
    }


def test_failed_cleanup_stops_the_playbook_that_imported_it(cluster):
    job = cluster.start_mpi("slurm", LEAK, nodes=3)
    later = {"hosts": "all", "gather_facts": False, "tasks": [{"name": "Reboot", "debug": {}}]}
    plays = [{"import_playbook": f"{ROOT}/playbooks/cleanup_job.yml", "vars": {"job": job}}, later]
    done = play(cluster, cluster.write("/tmp/site.yml", json.dumps(plays)), "", PLAIN, "--limit", "node1,node2")
    assert (done.returncode, "leaves out node3" in done.stdout, "Reboot" in done.stdout) == (2, True, False)
