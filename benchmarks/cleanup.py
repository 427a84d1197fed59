"""Cleaning up a leaking job beside cdel, and surveying a crowded host beside ps."""

import shutil
import time
from pathlib import Path

from tests.integration.cleaning import LEAK, left
from tests.lab.cluster import Cluster, wait_until

from . import floor
from .crowds import idler
from .timing import Figure, duration, faster, medians, under

# Neither side shares connections: ssh_config is all that either has.
SAME_SSH = {"ANSIBLE_SSH_ARGS": "-o ControlMaster=no"}
CROWD = """
import os, sys
environment = {f"VARIABLE_{n}": "x" * 88 for n in range(20)}
for n in range(10_000):
    if os.fork() == 0:
        os.setuid(2001 if n % 100 < int(sys.argv[1]) else 2002)
        rank = {"SLURM_JOB_ID": "7", "SLURM_JOBID": "7", "PMI_RANK": str(n)}
        os.execve(sys.argv[2], ["sleep", "900"], {**environment, **rank})
"""
PAYLOAD = """
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.transports import wire
open("/tmp/survey", "wb").write(wire.program() + wire.encode({"operation": "survey", "uids": [2001]}))
print(wire.command("/usr/bin/python3"), "</tmp/survey")
"""
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1], shell=True, stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def run(options):
    for nodes, targets in (
        (4, {"playbook": 7, "jobwarden cleanup": 10}),
        (16, {"playbook": 10, "jobwarden cleanup": 20}),
    ):
        with Cluster(nodes, schedulers="gridengine", shepherd="upstream") as cluster:
            times = cleanups(cluster, options.cdel)
        yield Figure(f"Floor on {nodes} nodes: the bare program", duration(times["bare"]))
        yield Figure(f"Floor on {nodes} nodes: the same with three scheduler commands", duration(times["barest"]))
        for front, target in targets.items():
            case = f"Cleanup of a {nodes}-node job, {front}"
            if options.cdel:
                yield faster(case, times[front], "cdel", times["cdel"], target)
            else:
                yield Figure(case, duration(times[front]), "cdel: give CDEL=PATH")
    yield from surveys()


def cleanups(cluster, cdel):
    jobs = []

    def start_job():
        assert not (rest := left(cluster)), f"the last contender left {rest}"
        jobs.append(cluster.start_mpi("gridengine", LEAK, nodes=len(cluster.nodes)))
        wait_until(lambda: cluster.queue("gridengine") == {jobs[-1]: "r"}, "the last job to leave the queue")

    contenders = {
        "playbook": lambda: cluster.playbook("cleanup_job", env=SAME_SSH, job=jobs[-1], scheduler="gridengine"),
        "jobwarden cleanup": lambda: cluster.run(["jobwarden", "cleanup", "--scheduler", "gridengine", jobs[-1]]),
        "bare": lambda: floor.bare_cleanup(cluster, jobs[-1]),
        "barest": lambda: floor.bare_cleanup(cluster, jobs[-1], asks_as_we_do=False),
    }
    if cdel:
        shutil.copy(cdel, cluster.state / "srv/bin/original-cdel")
        shutil.copy(Path(cdel).with_name("pidtree"), cluster.state / "srv/bin")
        contenders["cdel"] = lambda: cluster.run(["original-cdel", jobs[-1]])
    return medians(contenders, rounds=5, before=start_job)


def surveys():
    for share, peer, target in ((5, "ps -eo pid,ppid,uid,lstart,args", 2), (100, "ps axeww", 1)):
        with Cluster(1, schedulers="") as cluster:
            cluster.run(["bash", "-c", 'python -c "$0" "$@" &>/dev/null', CROWD, share, idler(cluster)], "node1")
            survey = cluster.run(["python", "-c", PAYLOAD], "node1").stdout.strip()
            assert cluster.run(survey, "node1").stdout.count("sleep 900") == 100 * share
            time.sleep(1)  # let the crowd finish starting
            contenders = {line: lambda line=line: cluster.run(f"{line} >/dev/null", "node1") for line in (survey, peer)}
            times = medians(contenders, rounds=7)
            case = f"Survey of 10,000 processes, {share}% the owner's"
            yield faster(case, times[survey], f"`{peer}`", times[peer], target)
            if share == 5:
                yield under(
                    f"{case}, memory", float(cluster.run(["python", "-c", PEAK, survey], "node1").stdout), 60, "MB"
                )
