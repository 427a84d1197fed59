"""A health check beside ps, and one node's view beside one ssh call."""

from tests.integration.cleaning import serial
from tests.lab.cluster import Cluster

from .crowds import idler
from .timing import faster, medians, under

CROWD = """
import os, sys
environment = {**os.environ, **{f"VARIABLE_{n}": "x" * 88 for n in range(20)}}
for n in range(int(sys.argv[1])):
    os.posix_spawn(sys.argv[2], ["sleep", "900"], {**environment, "PMI_RANK": str(n)})
print("ready", flush=True)
os.wait()
"""
CHECK = "jobwarden check --scheduler slurm --min-age 0"
SAMPLE = 0.25


def run(options):
    with Cluster(1, schedulers="slurm") as cluster:
        yield from view(cluster)
        yield from checks(cluster, 500, 10_000)


def timed(cluster, host, *lines):
    """Each line's time, less that of entering the host."""
    times = medians({line: lambda line=line: cluster.run(f"{line} >/dev/null", host) for line in (*lines, ":")}, 11)
    return [times[line] - times[":"] for line in lines]


def crowd(cluster, size):
    """A live job of that many processes, alone on the node."""
    cluster.reset()
    cluster.write("/srv/bin/crowd.py", CROWD)
    job = serial(cluster, "slurm", f"/usr/bin/python3 /srv/bin/crowd.py {size} {idler(cluster)} &")
    cluster.wait_for_output("slurm", job, times=2)


def view(cluster):
    crowd(cluster, 128)
    ours, ssh = timed(cluster, "head", f"jobwarden node node1 --scheduler slurm --sample {SAMPLE}", "ssh node1 true")
    yield faster("`jobwarden node`, 128 processes, less its CPU sample", ours - SAMPLE, "one ssh call", ssh, 0.5)


def checks(cluster, few, many):
    crowd(cluster, few)
    (seconds,) = timed(cluster, "node1", CHECK)
    yield under(f"`jobwarden check` beside {few:,} processes", seconds * 1000, 60, "ms")
    crowd(cluster, many)
    ours, ps = timed(cluster, "node1", CHECK, "ps axeww")
    yield faster(f"`jobwarden check` beside {many:,} processes", ours, "`ps axeww`", ps, 0.5)
