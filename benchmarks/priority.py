"""A long queue ranked offline, and the report's cost over each real scheduler's own commands."""

import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.lab.cluster import Cluster, wait_until

from .timing import Figure, duration, medians, under

NOW = 1_700_000_000
USERS = [f"user{number}" for number in range(500)]
POLICY = """
QUEUETIMEWEIGHT 2
QUEUETIMECAP 20000
XFACTORWEIGHT 30
QOSWEIGHT 10
CLASSWEIGHT 5
FSUSERWEIGHT 700
PEWEIGHT 3
FSPOLICY DEDICATEDPS
FSDECAY 0.8
USERCFG[DEFAULT] FSTARGET=0.25
QOSCFG[high] PRIORITY=1000 QTWEIGHT=3
CLASSCFG[batch] PRIORITY=100
CLASSCFG[debug] PRIORITY=500
"""
LIVE_JOBS = 5000
OWN_COMMANDS = {"slurm": "sprio -l; squeue", "gridengine": "qstat -u '*' -pri -urg -ext -xml"}
STOP = {"slurm": "scontrol update partition=batch state=down", "gridengine": "qmod -d '*'"}
FILL = {
    "slurm": f"seq {LIVE_JOBS} | xargs -P4 -I@ sh -c 'sbatch -Q -n $((@ % 32 + 1)) --nice=$((@ % 100)) --wrap true'",
    # qsub takes most of a second, and qresub copies thousands of jobs in as long.
    "gridengine": "seq 20 | xargs -P20 -I@ qsub -b y -pe loose @ -p -@ true && "
    f"qresub $(for _ in $(seq {LIVE_JOBS // 20 - 1}); do seq 20; done)",
}


def run(options):
    yield from offline()
    yield from live()


def offline():
    with tempfile.TemporaryDirectory() as directory:
        times = {}
        for size in (10_000, 100_000):
            command = write_site(Path(directory), size)
            peaks = []
            times[size] = medians(
                {
                    name: lambda argv=[*command, f"--format={name}"], peaks=peaks: peaks.append(peak_megabytes(argv))
                    for name in ("table", "json")
                },
                rounds=3,
            )
        for name, seconds in times[100_000].items():
            yield under(f"priority: 100,000 Maui jobs as {name}", seconds, 3, "s")
        yield under("priority: peak memory for them", round(max(peaks)), 500, "MB")
        growth = times[100_000]["table"] / times[10_000]["table"]
        yield under("priority: time for 100,000 jobs over time for 10,000", growth, 11, "times")


def write_site(directory, size):
    chance = random.Random(size)
    (directory / "maui.cfg").write_text(POLICY)
    (directory / "stats").mkdir(exist_ok=True)
    for window in range(8):
        lines = [f"user {user} {chance.randrange(2000)}\n" for user in USERS] + ["sched all 500000\n"]
        (directory / f"stats/FS.{(NOW // 43200 - window) * 43200}").write_text("".join(lines))
    cluster = {"procs": 40_000, "mem_mb": 160_000_000, "swap_mb": 0, "disk_mb": 0, "nodes": 1000}
    # Written job by job: a child's peak memory starts from its parent's.
    with open(directory / "queue.json", "w") as file:
        file.write(f'{{"now": {NOW}, "cluster": {json.dumps(cluster)}, "jobs": [')
        file.writelines("," * bool(number) + json.dumps(job(number, chance)) for number in range(size))
        file.write("]}")
    paths = (f"--config={directory}/maui.cfg", f"--snapshot={directory}/queue.json")
    return [f"{sys.prefix}/bin/jobwarden", "priority", *paths]


def job(number, chance):
    submitted, walltime = NOW - chance.randrange(8 * 86400), chance.choice((600, 3600, 86400))
    sizes = {"procs_per_task": 1, "mem_mb_per_task": chance.choice((1024, 8192)), "swap_mb_per_task": 0}
    return {
        "name": str(number),
        "user": chance.choice(USERS),
        "group": "users",
        "account": None,
        "qos": chance.choice(("DEFAULT", "high")),
        "class": chance.choice(("batch", "debug")),
        "submit_time": submitted,
        "system_queue_time": submitted,
        "effective_queue_duration": 0,
        "requested_walltime": walltime,
        "effective_walltime": walltime,
        "bypass_count": 0,
        "soft_policy_violation": False,
        "system_priority": None,
        "requests": [{"nodes": 1, "tasks": chance.randrange(1, 512), **sizes, "disk_mb_per_task": 0}],
    }


def peak_megabytes(argv):
    child = subprocess.Popen(argv, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = status
    assert status == 0, argv
    return usage.ru_maxrss / 1024


def live():
    for scheduler, own in OWN_COMMANDS.items():
        with Cluster(schedulers=scheduler) as cluster:
            cluster.run(STOP[scheduler])
            cluster.run(FILL[scheduler], user="alice", timeout=900)
            yield overhead(cluster, scheduler, own)


def overhead(cluster, scheduler, own):
    report = ["priority", "--scheduler", scheduler]
    wait_until(lambda: cluster.jobwarden(*report, "--top=0")["eligible"] == LIVE_JOBS, "every job to be ranked")
    times = medians({"ours": lambda: cluster.run(["jobwarden", *report]), "own": lambda: cluster.run(own)}, rounds=7)
    extra = times["ours"] - times["own"]
    return Figure(
        f"priority: {LIVE_JOBS:,} jobs waiting in {scheduler}",
        duration(times["ours"]),
        f"`{own}`: {duration(times['own'])}",
        f"{extra:+.2f} s",
        "at most +0.3 s",
        extra <= 0.3,
    )
