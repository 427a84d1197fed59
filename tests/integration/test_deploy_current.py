"""A site as they are today: systemd, configless Slurm 24.11, its own group names, and an admin who is not root.

One cluster is taken from nothing to deployed and back, and the tests are in that order.
"""

import json

import pytest

from tests.integration.cleaning import left, recap
from tests.integration.deploying import JOBWARDEN, installed_files, logged, summary
from tests.lab.cluster import wait_until

LAB = {"release": "current", "nodes": 2, "schedulers": "slurm", "proctrack": "linuxproc"}
HOSTS = ("head", "node1", "node2")
PAUSE = "/etc/jobwarden/pause"
OWN_EPILOG = '#!/bin/sh\necho "$SLURM_JOB_ID" >>/tmp/ran\n'
DETACH = "setsid -f sleep 600 &>/dev/null </dev/null; until pgrep -fx 'sleep 600'; do :; done"
# The groups and the hosts' names, as four public projects lay them out.
LAYOUTS = {
    "slurm-master slurm-node": ("head", "node1", "node2"),
    "control compute": ("ctl ansible_host=10.77.0.10", "cn1 ansible_host=10.77.0.11", "cn2 ansible_host=10.77.0.12"),
    "slurmservers slurmexechosts": ("10.77.0.10", "10.77.0.11", "10.77.0.12"),
    "sms cnodes": ("sms0 ansible_host=head", "c1 ansible_host=node1", "c2 ansible_host=node2"),
}
FIRST, *OTHERS = LAYOUTS
INVENTORY = """
[{groups[0]}]
{hosts[0]}
[{groups[1]}]
{hosts[1]} exempt_users=bob jobwarden_enforce=true
{hosts[2]} jobwarden_enforce=true exempt_rules="command == 'sleep 601'"
[all:vars]
ansible_user=carol
ansible_pipelining=true
jobwarden_head_group={groups[0]}
jobwarden_compute_group={groups[1]}
scheduler=slurm
state=absent
sweep_timer_options=["--min-age", 0]
"""


def deploy(cluster, layout=FIRST, **variables):
    text = INVENTORY.format(groups=layout.split(), hosts=LAYOUTS[layout])
    inventory = cluster.write("/tmp/hosts.ini", text, mode=0o644)
    return cluster.playbook("deploy", "-b", "-i", inventory, env={"ANSIBLE_STRATEGY": "free"}, **variables)


@pytest.fixture(scope="module", autouse=True)
def deployed(lab):
    lab.write("/etc/slurm/site-epilog.sh", OWN_EPILOG)
    with lab.slurm_setting("Epilog=site-epilog.sh"):
        lab.at_first = {host: installed_files(lab, host) for host in HOSTS}
        yield deploy(lab, epilog_configure=True)


def finish(cluster, host, user="alice", script=DETACH):
    """Run a job that leaks, until it has left the queue, which is after its epilog."""
    job = cluster.submit("slurm", script, "-w", host, user=user)
    wait_until(lambda: job not in cluster.queue("slurm"), f"job {job} to end")
    return job


def leftovers(cluster, user="alice"):
    return sorted(process.host for process in left(cluster, user))


def drained(cluster):
    return cluster.run(["sinfo", "-hN", "-t", "drain", "-o", "%N"]).stdout.split()


def paused(cluster):
    return [host for host in HOSTS if cluster.file(PAUSE, host).exists()]


def timer_fires(cluster):
    """systemd limits how often a unit starts, and a reset clears its count."""
    cluster.run("systemctl reset-failed jobwarden-sweep.service; systemctl start jobwarden-sweep.service")


def ask(cluster, *arguments, status=0):
    done = cluster.run([JOBWARDEN, *arguments, "--json"], check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout)


def test_only_named_hosts_are_deployed_to_and_the_inventorys_bare_state_is_ignored(deployed):
    assert set(recap(deployed.stdout)) == set(HOSTS)
    assert "name it jobwarden_state" in " ".join(deployed.stderr.split())
    assert summary(deployed) == [
        "head: changed tools, logs, sweep timer",
        "node[1-2]: changed tools, logs, epilog",
        "slurm: now runs /etc/jobwarden/epilog-slurm",
        "Nothing is left to do.",
    ]


def test_relative_epilog_still_runs_once_beside_ours_and_no_node_is_drained(cluster):
    job = finish(cluster, "node2")
    assert (leftovers(cluster), drained(cluster)) == ([], [])
    assert cluster.file("/tmp/ran", "node2").read_text().split() == [job]
    assert [row["result"] for row in logged(cluster, "epilog", "node2") if row["job"] == job] == ["ended"]


def test_epilog_ends_leftovers_when_slurm_runs_it_inside_the_job(cluster):
    """Over ssh, so that the extern step does not end the process itself."""
    script = f'ssh node2 "export SLURM_JOB_ID=$SLURM_JOB_ID SLURM_JOBID=$SLURM_JOB_ID; {DETACH}"'
    is_set = "grep -q RunInJob /run/slurm/conf/slurm.conf"
    with cluster.slurm_setting("PrologFlags=RunInJob"):
        wait_until(lambda: cluster.run(is_set, "node2", check=False).returncode == 0, "node2 to be sent the setting")
        job = finish(cluster, "node2", script=script)
    assert (leftovers(cluster), drained(cluster)) == ([], [])
    assert [row["result"] for row in logged(cluster, "epilog", "node2") if row["job"] == job] == ["ended"]


def test_hosts_own_exemption_holds_there_under_the_epilog_and_the_timer(cluster):
    for host in cluster.nodes:
        finish(cluster, host, "bob")
        finish(cluster, host, script=DETACH.replace("600", "601"))
    assert (leftovers(cluster, "bob"), leftovers(cluster)) == (["node1"], ["node2"])
    timer_fires(cluster)
    assert (leftovers(cluster, "bob"), leftovers(cluster)) == (["node1"], ["node2"])


def test_status_tells_what_runs_and_fails_when_the_timer_is_dead_or_a_host_silent(cluster):
    timer_fires(cluster)
    result = ask(cluster, "status")
    version = cluster.run([JOBWARDEN, "--version"]).stdout.split()[1]
    node = {"version": version, "epilog": "ends", "timer": "ends", "pause": None}
    assert result["nodes"] == [{"host": "node1", **node}, {"host": "node2", **node}]
    assert (result["epilog_hooked"], result["timer"]) == (True, {"kind": "systemd", "alive": True, "minutes": 15})
    assert (result["last_sweep"]["who"], result["last_sweep"]["failed"]) == ("root (timer)", False)

    cluster.run(["systemctl", "stop", "jobwarden-sweep.timer"])
    cluster.run(["systemctl", "stop", "ssh"], "node2")
    done = cluster.run([JOBWARDEN, "status"], check=False)
    cluster.run(["systemctl", "start", "ssh"], "node2")
    cluster.run(["systemctl", "start", "jobwarden-sweep.timer"])
    assert done.returncode == 1
    assert "NOT RUNNING" in done.stdout
    assert "node2 was not checked" in done.stdout


def test_pause_stops_epilogs_and_sweeps_and_a_nodes_own_pause_outlasts_it(cluster):
    cluster.write(PAUSE, "", "node1", mode=0o644)
    assert ask(cluster, "pause", "--reason", "audit")["paused"] == ["node1", "node2"]
    finish(cluster, "node2")
    timer_fires(cluster)
    assert leftovers(cluster) == ["node2"]
    assert ask(cluster, "status")["head"]["pause"]["reason"] == "audit"

    assert (ask(cluster, "pause", "--off")["paused"], paused(cluster)) == (["node1"], ["node1"])
    timer_fires(cluster)
    assert leftovers(cluster) == []
    ask(cluster, "pause", "--off", "--hosts", "node1")
    assert paused(cluster) == []


def test_pause_names_a_host_that_it_missed_and_the_timer_catches_up_with_it(cluster):
    for arguments, after in ((["pause"], list(HOSTS)), (["pause", "--off"], [])):
        cluster.run(["systemctl", "stop", "ssh"], "node2")
        result = ask(cluster, *arguments, status=1)
        cluster.run(["systemctl", "start", "ssh"], "node2")
        assert (result["not_reached"], "node2" in result["problems"][0]) == (["node2"], True)
        timer_fires(cluster)
        assert paused(cluster) == after


def test_pause_file_made_by_hand_on_the_head_reaches_the_nodes(cluster):
    def is_watching():
        return cluster.run("systemctl show --value -p SubState jobwarden-pause.path").stdout == "waiting\n"

    for command, after in (("touch", list(HOSTS)), ("rm", [])):
        wait_until(is_watching, "systemd to watch the file")
        cluster.run([command, PAUSE])
        wait_until(lambda after=after: paused(cluster) == after, "the nodes to follow")


@pytest.mark.parametrize("layout", [OTHERS[1], *(pytest.param(each, marks=pytest.mark.slow) for each in OTHERS[::2])])
def test_inventory_with_other_names_gives_the_same_cluster(lab, layout):
    done = deploy(lab, layout, epilog_configure=True)
    assert sorted(counts["changed"] for counts in recap(done.stdout).values()) == [0, 0, 1]  # the timer's list of hosts
    assert [node["timer"] for node in ask(lab, "status")["nodes"]] == ["ends", "ends"]
    timer_fires(lab)


def test_removal_gives_slurm_conf_and_systemd_back(cluster):
    deploy(cluster, OTHERS[1], state="absent", epilog_configure=True)
    assert "jobwarden" not in cluster.run("scontrol show config; systemctl list-units --all 'jobwarden*'").stdout
    job = finish(cluster, "node2")
    assert (drained(cluster), cluster.file("/tmp/ran", "node2").read_text().split().count(job)) == ([], 1)
    assert {host: installed_files(cluster, host) for host in HOSTS} == cluster.at_first
