"""Every playbook on the inventories of the public cluster projects, with the Ansible settings that sites have."""

import contextlib
import json
import re

import pytest

from tests.integration.cleaning import LEAK, job_variables, left, plant, recap
from tests.lab.cluster import ROOT

LAB = {"nodes": 2, "schedulers": "slurm"}
HEAD, NODE1, NODE2 = "10.77.0.10", "10.77.0.11", "10.77.0.12"
# The groups, their hosts, what the second node is called in the recap, Ansible's settings, and a line of sudoers.
LAYOUTS = {
    "names with addresses": (
        ("control", "compute"),
        (f"head ansible_host={HEAD}", f"node1 ansible_host={NODE1}\nnode2 ansible_host={NODE2}"),
        "node2",
        {"ANSIBLE_STRATEGY": "free"},
        "",
    ),
    "aliases with addresses": (
        ("slurm-master", "slurm-node"),
        (f"mgmt01 ansible_host={HEAD}", f"gpu01 ansible_host={NODE1}\ngpu02 ansible_host={NODE2}"),
        "gpu02",
        {"ANSIBLE_STRATEGY": "host_pinned", "ANSIBLE_SSH_RETRIES": "3"},
        "Defaults use_pty",
    ),
    "addresses as names": (
        ("slurmservers", "slurmexechosts"),
        (HEAD, f"{NODE1}\n{NODE2}"),
        NODE2,
        {},
        "Defaults requiretty",
    ),
    "full names": (
        ("sms", "cnodes"),
        ("head.lab.test", "node[1:2].lab.test"),
        "node2.lab.test",
        {},
        "Defaults requiretty, use_pty",
    ),
}


@contextlib.contextmanager
def sudoers(cluster, line):
    files = [cluster.file("/etc/sudoers", host) for host in ("head", *cluster.nodes)]
    before = files[0].read_text()
    try:
        for file in files:
            file.write_text(f"{before}{line}\n")
        yield
    finally:
        for file in files:
            file.write_text(before)


def importing(cluster, *calls):
    plays = [{"import_playbook": f"{ROOT}/playbooks/{name}.yml", "vars": variables} for name, variables in calls]
    return cluster.write("/tmp/site.yml", json.dumps(plays))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_playbook_works_for_a_user_who_becomes_root(cluster, layout):
    (head_group, compute_group), (head, nodes), second_node, settings, sudo = LAYOUTS[layout]
    inventory = f"[{head_group}]\n{head}\n[{compute_group}]\n{nodes}\n[all:vars]\nansible_user=carol\n"
    inventory += f"jobwarden_head_group={head_group}\njobwarden_compute_group={compute_group}\n"
    for host in cluster.nodes:
        plant(cluster, "orphan", host, env=job_variables("slurm", "9999"))
    job = cluster.start_mpi("slurm", LEAK, nodes=2)
    site = importing(
        cluster,
        ("list_ranks", {"report": f"/home/root/ranks{job}.json", "write_on": "head"}),
        ("sweep_orphans", {"min_age": 0}),
        ("cleanup_job", {"job": job}),
        ("submit_job", {"owner": "bob", "command": "true", "scheduler_options": "--begin=now+1hour"}),
        ("priority_report", {}),
    )
    with sudoers(cluster, sudo):
        hosts = cluster.write("/tmp/hosts.ini", inventory, mode=0o644)
        done = cluster.playbook(site, "-i", hosts, "-b", user="carol", env=settings)

    ranks = json.loads(cluster.file(f"/home/root/ranks{job}.json").read_text())["ranks"]
    assert sorted(rank["host"] for rank in ranks) == cluster.nodes
    assert left(cluster) == set()
    assert recap(done.stdout)[second_node]["changed"] == 2
    assert cluster.run("squeue -ho %u").stdout == "bob\n"
    assert "Slurm priority" in done.stdout


def test_session_stays_open_through_sudo_with_a_password_and_a_terminal(cluster):
    job = cluster.start_mpi("slurm", LEAK, nodes=2)
    for host in cluster.nodes:
        cluster.run('usermod -p "$(openssl passwd -6 sesame)" bob', host)
    inventory = "[head]\nhead ansible_connection=local\n[compute]\nnode[1:2]\n"
    options = "-i", cluster.write("/tmp/hosts.ini", inventory, mode=0o644), "-u", "bob", "-b"
    with sudoers(cluster, "bob ALL=(ALL) ALL\nDefaults requiretty, logfile=/tmp/sudo.log, loglinelen=0, !syslog"):
        wrong = cluster.playbook("cleanup_job", *options, job=job, ansible_become_password="barley", check=False)
        assert "the sudo password is wrong" in wrong.stdout
        assert cluster.queue("slurm") == {job: "R"}
        cluster.playbook("cleanup_job", *options, job=job, ansible_become_password="sesame")
    assert left(cluster) == set()
    log = cluster.file("/tmp/sudo.log", "node2").read_text()
    assert len(re.findall(r"bob : TTY=", log)) == 1


@pytest.mark.parametrize("chosen_by", ["ansible", "the head"])
def test_python_of_ansibles_configuration_or_the_heads_settings_is_used(cluster, chosen_by):
    """The controller is node1 here, and has no settings, as AWX has none."""
    python = cluster.write("/srv/bin/site-python", '#!/bin/sh\necho >>/tmp/python-used; exec /usr/bin/python3 "$@"\n')
    cluster.file("/tmp/python-used", "node2").unlink(missing_ok=True)
    env = {"ANSIBLE_PYTHON_INTERPRETER": python} if chosen_by == "ansible" else {}
    settings = {"python": python} if chosen_by == "the head" else {}
    with cluster.temporary("/etc/jobwarden/settings.json", json.dumps(settings), mode=0o644):
        playbook = ROOT / "playbooks/list_ranks.yml"
        cluster.run(["ansible-playbook", playbook, "-e", "scheduler_host=head rank_hosts=node[2-2]"], "node1", env=env)
    assert cluster.file("/tmp/python-used", "node2").exists()


def test_host_outside_the_inventory_is_reached_at_the_address_that_the_head_knows(cluster):
    """The controller cannot resolve node2, as AWX often cannot."""
    job = cluster.start_mpi("slurm", LEAK, nodes=2)
    deaf = cluster.write(
        "/tmp/ssh_config", "Host node2\n  HostName node2.invalid\nHost *\nInclude /etc/ssh/ssh_config\n"
    )
    hosts = cluster.write("/tmp/hosts.ini", f"[compute]\nnode1 ansible_host={NODE1}\n", mode=0o644)
    cluster.playbook("cleanup_job", "-i", hosts, job=job, env={"ANSIBLE_SSH_ARGS": f"-F {deaf}"})
    assert left(cluster) == set()
