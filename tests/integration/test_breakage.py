"""Whatever breaks: no wrong kill, a true exit status, and a second run that finishes the work."""

import itertools
import json
import subprocess
import sys

import pytest

from tests.integration.cleaning import LEAK, clean, job_variables, left, plant, ranks, serial
from tests.integration.sweeping import sweep
from tests.lab.cluster import wait_until

LAB = {"nodes": 2, "schedulers": "slurm"}
# The controller is killed just after its Nth call to a host, counting from the survey.
DIES = """
import os, sys
from ansible_collections.jobwarden.hpc.plugins.module_utils.cli.main import main
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.fleet import Fleet
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.head import Head
steps = []
def counted(call):
    def step(self, *arguments, **options):
        result = call(self, *arguments, **options)
        if steps or isinstance(self, Fleet):
            steps.append(call)
        if len(steps) == int(sys.argv[1]):
            os.kill(os.getpid(), 9)
        return result
    return step
Head.call, Fleet.ask = counted(Head.call), counted(Fleet.ask)
sys.exit(main(["cleanup", "--scheduler", "slurm", "--grace", "0.1", sys.argv[2]]))
"""
SKEWED = (
    '#!/bin/sh\nexec /usr/bin/python3 -I -S -c "import time; real = time.time; time.time = lambda: real() {}; $4"\n'
)
HOPPER = """
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>
int main(int argc, char **argv) { /* one process at a time, for 30 s at most; the lock shows that it lives */
    time_t end = time(0) + 30;
    flock(open("/tmp/hopping", O_WRONLY | O_CREAT, 0644), LOCK_EX);
    signal(SIGTERM, SIG_IGN);
    while (time(0) < end && !fork()) usleep(atoi(argv[1]));
}
"""
STORM = """#!/bin/bash
trap '' TERM
for _ in {1..20}; do (for _ in {1..300}; do setsid -f sleep 3; sleep 0.02; done) & done
echo ready; wait
"""


@pytest.fixture
def bystanders(cluster):
    cluster.start_mpi("slurm", "openmpi selfssh plain", nodes=2)
    return left(cluster)


def test_controller_killed_at_each_step(cluster, bystanders):
    for step in itertools.count(1):
        job = cluster.start_mpi("slurm", "mpich selfssh plain", nodes=2)
        if cluster.run(["python", "-c", DIES, step, job], check=False).returncode == 0:
            break
        clean(cluster, "slurm", job)
        assert left(cluster) == bystanders, f"killed at step {step}"
    assert left(cluster) == bystanders
    assert step > 6


def test_node_cut_off_in_mid_reap(cluster, bystanders):
    deaf = 'trap "touch /tmp/warned" TERM; while :; do sleep 0.1; done'
    cluster.run(f"setsid -f bash -c '{deaf}' &>/dev/null", "node2", "bob", job_variables("slurm", "7001"))
    command = ["jobwarden", "cleanup", "--json", "--scheduler", "slurm", "--grace", "60", "7001"]
    keepalive = "ServerAliveInterval 1\nServerAliveCountMax 2\n"
    with cluster.temporary("/home/root/.ssh/config", keepalive, mode=0o600):
        running = cluster.spawn(command, stdout=subprocess.PIPE)
        wait_until(cluster.file("/tmp/warned", "node2").exists, "the first signal")
        with cluster.cut_off("node2"):
            result = json.loads(running.communicate()[0])
    assert (running.returncode, result["hosts"]["unreachable"]) == (1, ["node2"])
    assert "not verified gone" in result["msg"]
    assert '"signal": "TERM"' in cluster.file("/var/log/jobwarden/signals.jsonl", "node2").read_text()
    clean(cluster, "slurm", "7001")
    assert (left(cluster), left(cluster, "bob")) == (bystanders, set())


@pytest.mark.parametrize("skew", ["+ 86400", "- 86400"])
def test_nodes_clock_does_not_matter(cluster, bystanders, skew):
    python = cluster.write("/srv/bin/skewed", SKEWED.format(skew))
    young = plant(cluster, "young", user="bob", env=job_variables("slurm", "7001"))
    assert not sweep(cluster, "slurm", "--python", python, "--min-age", "600")["changed"]
    clean(cluster, "slurm", "--python", python, cluster.start_mpi("slurm", LEAK, nodes=2))
    assert (left(cluster), left(cluster, "bob")) == (bystanders, {young})


def test_bounded_fork_storm(cluster, bystanders):
    cluster.write("/srv/bin/storm", STORM)
    job = cluster.submit("slurm", "ssh -n node2 storm", nodes=2)
    wait_until(lambda: len(cluster.processes("alice", "^sleep 3")) > 50, "the storm")
    clean(cluster, "slurm", job)
    assert left(cluster) == bystanders


def test_two_admins_at_once(cluster, bystanders):
    job = cluster.start_mpi("slurm", "openmpi selfssh noterm", nodes=2)
    command = ["sudo", "jobwarden", "cleanup", "--scheduler", "slurm", "--grace", "0.5", job]
    running = [cluster.spawn(command, user=user) for user in ("root", "carol")]
    assert [each.wait() for each in running] == [0, 0]
    assert left(cluster) == bystanders


def test_full_log_on_a_node_is_reported_and_the_head_still_logs(cluster):
    job = cluster.start_mpi("slurm", LEAK, nodes=2)
    log = "/var/log/jobwarden"
    cluster.run(f"mkdir -p {log}; mount -t tmpfs -o size=4k tmpfs {log}; head -c 4096 /dev/zero >{log}/x", "node2")
    try:
        assert "No space left" in " ".join(clean(cluster, "slurm", job)["notes"])
    finally:
        cluster.run(["umount", log], "node2")
    assert ranks(cluster) == set()
    entries = map(json.loads, cluster.file(f"{log}/audit.jsonl").read_text().splitlines())
    assert "node2" in {entry["host"] for entry in entries if entry.get("job") == job and "signal" in entry}


@pytest.mark.parametrize("microseconds", [0, 2000])
def test_process_that_hands_over_faster_than_a_scan_is_ended(cluster, microseconds):
    subprocess.run(["cc", "-w", "-xc", "-", "-o", cluster.file("/srv/bin/hopper")], input=HOPPER, text=True, check=True)
    job = serial(cluster, "slurm", f"setsid -f /srv/bin/hopper {microseconds}")
    held = "! flock -n /tmp/hopping true"
    wait_until(lambda: cluster.run(held, "node1", "alice", check=False).returncode == 0, "it to start")
    clean(cluster, "slurm", job)
    assert cluster.run(held, "node1", "alice", check=False).returncode == 1


def test_admin_who_looks_just_after_anothers_delete_finishes_the_work(cluster):
    job = cluster.start_mpi("slurm", "openmpi selfssh noterm", nodes=2)
    command = ["jobwarden", "cleanup", "--scheduler", "slurm", "--grace", "0.5", job]
    # Between the second admin's listing and survey, the first deletes the job and dies.
    first = f"PATH=/tmp/dies:/usr/bin {sys.prefix}/bin/{' '.join(command)}"
    cluster.write("/tmp/dies/scancel", '#!/bin/sh\n/usr/bin/scancel "$@"; kill -9 $PPID\n')
    wait = "while /usr/bin/squeue -h | grep -q .; do sleep 0.1; done"
    once = f'flock /tmp/once -c "[ -e /tmp/done ] || {first}; {wait}; touch /tmp/done" </dev/null >/dev/null'
    ssh = f'#!/bin/sh\n{once}\nexec /usr/bin/ssh "$@"\n'
    with cluster.temporary("/srv/bin/ssh", ssh):
        cluster.run(command)
    assert left(cluster) == set()
