"""Disguised owners, late starters, completing jobs and terminals, on nodes with systemd."""

import subprocess
import time

import pytest

from tests.integration import workloads
from tests.integration.cleaning import LEAK, clean, login, named, places, ranks, results
from tests.integration.sweeping import sweep
from tests.integration.test_breakage import HOPPER
from tests.lab.cluster import wait_until

pytestmark = pytest.mark.slow
LAB = {"release": "current", "nodes": 2, "proctrack": "linuxproc"}
QUIET = "</dev/null >/dev/null 2>&1"
# It waits for root to do what newuidmap does.
CONTAINER = """#!/usr/bin/python3
import os, time
os.unshare(os.CLONE_NEWUSER)
print("ready", flush=True)
while not open("/proc/self/uid_map").read():
    time.sleep(0.05)
os.setresuid(1, 1, 1)
os.execve("/bin/sleep", ["contained", "600"], {})
"""


def worker(name):
    return f"ssh -n node2 \"nohup bash -c 'exec -a {name} sleep 600' {QUIET} &\""


def on_nodes(cluster, command):
    for host in cluster.nodes:
        cluster.run(command, host)


def is_running(cluster, host, pattern):
    return cluster.run(["pgrep", "-f", pattern], host, check=False).returncode == 0


def test_ranks_of_a_job_that_was_submitted_at_a_terminal_are_ended(cluster):
    login(cluster, "head", f"sbatch -N2 -o slurm.%j.out --wrap '/srv/bin/job.sh {LEAK}'", source="node1")
    (job,) = wait_until(lambda: cluster.queue("slurm"), "the job")
    cluster.wait_for_output("slurm", job, times=2)
    cluster.delete("slurm", job)
    (rank,) = ranks(cluster, hosts=["node2"])
    assert b"SSH_TTY=" in cluster.file(f"/proc/{rank.pid}/environ", "node2").read_bytes()
    result = sweep(cluster, "slurm")
    assert ranks(cluster) == set(), [row["why"] for row in result["processes"]]


def test_persons_ssh_that_jumps_through_the_jobs_host_is_spared(cluster):
    job = workloads.start(cluster, "slurm", ["setsid"])
    cluster.spawn(["ssh", "-J", "node1", "node2", "exec -a editor sleep 600"], user="alice")
    editor = named(cluster, "editor")
    assert places(editor) <= results(clean(cluster, "slurm", job), "spared")


def test_rootless_containers_process_is_its_users(cluster):
    cluster.write("/srv/bin/container", CONTAINER)
    job = cluster.submit("slurm", "setsid -f /srv/bin/container; sleep 600", "-w", "node1")
    cluster.wait_for_output("slurm", job)
    (process,) = cluster.processes("alice", "container")
    cluster.run(f"echo '0 100000 65536' >/proc/{process.pid}/uid_map", "node1")
    wait_until(lambda: is_running(cluster, "node1", "^contained"), "the container")
    assert places([process]) <= results(clean(cluster, "slurm", job), "ended")
    assert not is_running(cluster, "node1", "^contained")


def test_users_own_cleanup_under_hidepid_ends_what_it_sees_and_does_not_say_clean(cluster):
    job = workloads.start(cluster, "slurm", ["ssh", "ssh-nohup", "setsid", "env-i", "no-dump"])
    on_nodes(cluster, "mount -o remount,hidepid=2 /proc")
    try:
        result = clean(cluster, "slurm", job, user="alice")
    finally:
        on_nodes(cluster, "mount -o remount,hidepid=0 /proc")
    assert "hidepid may hide" in result["summary"]
    assert not cluster.processes("alice", "^sleep 3000"), result["processes"]


@pytest.mark.parametrize("microseconds", [2000, 200000])
def test_orphan_that_keeps_handing_over_is_ended_once_its_job_has_been_over_for_min_age(cluster, microseconds):
    source = HOPPER.replace("+ 30", "+ 120")
    subprocess.run(["cc", "-w", "-xc", "-", "-o", cluster.file("/srv/bin/hopper")], input=source, text=True, check=True)
    job = cluster.submit("slurm", f"setsid -f /srv/bin/hopper {microseconds}; sleep 600", "-w", "node1")

    def is_hopping():
        return cluster.run("test -e /tmp/hopping && ! flock -n /tmp/hopping true", "node1", check=False).returncode == 0

    wait_until(is_hopping, "it to start")
    cluster.delete("slurm", job)
    sweep(cluster, "slurm", "--min-age", "600")
    assert is_hopping()
    time.sleep(5)
    result = sweep(cluster, "slurm", "--min-age", "4")
    assert not is_hopping(), [row["why"] for row in result["processes"]]


def test_worker_that_starts_between_the_survey_and_the_delete_is_ended(cluster):
    script = f"echo ready; until test -e go; do sleep 0.1; done; rm go; {worker('late')}; touch gone; sleep 600"
    job = cluster.submit("gridengine", f"cd; {script}", nodes=2)
    cluster.wait_for_output("gridengine", job)
    qdel = '#!/bin/sh\ncd /home/alice; touch go; until rm gone 2>/dev/null; do sleep 0.1; done; /usr/bin/qdel "$@"\n'
    with cluster.temporary("/srv/bin/qdel", qdel):
        result = clean(cluster, "gridengine", job)
    assert [row["result"] for row in result["processes"] if row["command"].startswith("late")] == ["ended"]
    workloads.assert_gone(cluster, result)


def test_ssh_workers_of_a_salloc_script_at_a_terminal_are_ended(cluster):
    cluster.write("/srv/bin/steps", "#!/bin/sh\nssh -n node2 exec -a step sleep 600 &\nwait\n")
    login(cluster, "head", "salloc -N2 /srv/bin/steps", source="node1")
    step = named(cluster, "step")
    result = clean(cluster, "slurm", *cluster.queue("slurm"))
    assert places(step) <= results(result, "ended"), result["processes"]


def test_person_with_a_uid_among_the_system_accounts_is_cleaned(cluster):
    for host in ("head", *cluster.nodes):
        account = "echo dave:x:62000:62000::/home/dave:/bin/bash >>/etc/passwd; echo dave:x:62000: >>/etc/group"
        cluster.run(f"id dave || {{ {account}; }}", host)
    cluster.run("install -d -o dave /home/dave")
    job = cluster.submit("slurm", "setsid -f sleep 601; echo ready; sleep 600", "-w", "node1", user="dave")
    cluster.wait_for_output("slurm", job, user="dave")
    cluster.delete("slurm", job)
    assert [(row["user"], row["result"]) for row in sweep(cluster, "slurm")["processes"]] == [("dave", "ended")]


def test_job_that_is_stuck_completing_is_not_given_a_later_ssh_from_its_host(cluster):
    with cluster.slurm_setting("KillWait=1"), cluster.epilog_hangs("node1"):
        job = workloads.start(cluster, "slurm", ["ssh-nohup"])
        cluster.run(["scancel", job])
        time.sleep(5)  # KillWait, and the whole seconds that schedulers count
        cluster.run(worker("later"), "node1", "alice")
        later = named(cluster, "later")
        assert cluster.queue("slurm") == {job: "CG"}
        workloads.assert_gone(cluster, clean(cluster, "slurm", job), but=later)
        assert named(cluster, "later") == later
