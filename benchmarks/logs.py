"""`history` and `leaks` over a million entries in one host's log, by the command, with two nodes asked as well."""

import json
import os
import time

from tests.lab.cluster import Cluster

from .timing import Figure, duration, under

ENTRIES = int(os.environ.get("BENCH_LOG_ENTRIES", 1_000_000))
MONTH = 29 * 86400
STARTED = time.time() - MONTH
# Timed on the head, so that entering it is not counted.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def signal(number, **fields):
    """Each job leaks 16 ranks on each of 4 nodes, and each rank gets TERM and KILL."""
    job, rank = divmod(number, 128)
    process = {"pid": 1000 + number // 2 % 60000, "start": number // 2, "uid": 2001 + job % 3}
    return {
        "event": "signal",
        "who": "root",
        **fields,
        "scheduler": "slurm",
        "job": str(job),
        "signal": ("TERM", "KILL")[number % 2],
        **process,
        "command": f"/home/user/bin/solve{job % 50} -i mesh.msh",
        "why": "it came over the job's ssh connection",
        "host": f"node{(job + rank // 32) % 1000}",
    }


def sighting(number, times):
    """Report-only sweeps see each leak several times."""
    leak = number // times
    job = leak // 4
    return {
        "event": "leak",
        "scheduler": "slurm",
        "job": str(job),
        "uid": 2001 + job % 3,
        "host": f"node{leak % 1000}",
        "program": f"solve{job % 50}",
        "launch": "mpi over ssh",
        "processes": 16,
        "gpus": job % 2,
        "job_ended": round(STARTED + MONTH * leak * times / ENTRIES) - 600,
        "ended": False,
        "cores": 15 + number % 100 / 100,
        "age": 7200,
    }


def write(file, entry):
    file.parent.mkdir(exist_ok=True)
    with file.open("w") as log:
        for number in range(ENTRIES):
            when = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(STARTED + MONTH * number / ENTRIES))
            log.write(json.dumps({"version": 1, "time": when, **entry(number)}) + "\n")


def run(options):
    with Cluster(2, schedulers="slurm") as cluster:
        audit, leaks = (cluster.file(f"/var/log/jobwarden/{log}.jsonl") for log in ("audit", "leaks"))

        def measure(*arguments, rounds=3):
            runs = [cluster.run(["python3", "-c", MEASURE, "jobwarden", *arguments]).stdout for _ in range(rounds)]
            return sorted(tuple(map(float, each.split())) for each in runs)[rounds // 2]

        def figures(case, *arguments):
            seconds, megabytes = measure(*arguments)
            yield under(f"`{' '.join(arguments)}`, {ENTRIES:,} {case}", seconds, 3, "s")
            yield under("The same, peak memory", megabytes, 200, "MB")

        write(audit, lambda number: signal(number, via="timer"))
        for filters in ([], ["--user", "bob"], ["--job", "77"], ["--host", "node2"]):
            yield from figures("signals", "history", *filters)
        write(audit, signal)
        yield from figures("signals of version 0.1.0", "leaks")
        audit.unlink()
        write(leaks, lambda number: sighting(number, 16))
        yield from figures("sightings, 16 of each leak", "leaks")
        write(leaks, lambda number: sighting(number, 1))
        seconds, megabytes = measure("leaks", rounds=1)
        yield Figure(f"`leaks`, {ENTRIES:,} different leaks", f"{duration(seconds)}, {megabytes:.0f} MB")
