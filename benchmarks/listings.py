"""Reading a long queue under PBS and Torque, from recorded replies, beside Slurm."""

import itertools
import json
import re
import time

from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers import pbs, torque
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.slurm import details, squeue

from tests.lab.cluster import ROOT, Cluster

from .timing import Figure, faster

JOBS = 100_000
# What comes before a plain job's number, and what follows it.
ROW = {"openpbs": r"(^Job Id: )\d+(\..*?\n\n)", "torque": r"(<Job><Job_Id>)\d+(\..*?</Job>)"}


def run(options):
    slurm = cpu_time(slurm_listing(JOBS))
    for name in ("openpbs", "torque"):
        long, short = (cpu_time(recorded_listing(name, jobs)) for jobs in (JOBS, JOBS // 10))
        yield faster(f"CPU to read a listing of {JOBS:,} jobs, {name}", long, "Slurm", slurm, 0.5)
        case = f"The same beside a tenth as many, {name}"
        yield Figure(case, f"{long / short:.1f}x", target="under 13x", met=long < 13 * short)


def cpu_time(work, rounds=3):
    times = []
    for _ in range(rounds):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def recorded_listing(name, jobs):
    """A real listing's rows, repeated under new ids."""
    command, parse = (pbs.LISTING, pbs.parse_listing) if name == "openpbs" else (torque.LISTING, torque.parse_listing)
    replies = json.loads((ROOT / f"tests/recorded/{name}.json").read_text())["replies"]
    text = "".join(replies[" ".join(command.argv)]["stdout"])
    rows = re.findall(ROW[name], text, re.DOTALL | re.MULTILINE)
    text = "".join(f"{opening}{n}{rest}" for n, (opening, rest) in zip(range(jobs), itertools.cycle(rows)))
    text = text if name == "openpbs" else f"<Data>{text}</Data>"
    assert len(parse(text)) == jobs
    return lambda: parse(text)


def slurm_listing(jobs):
    listing = squeue.Listing(details.FIELDS)
    command = listing.command()
    with Cluster(2, schedulers="slurm") as cluster:
        cluster.wait_for_output("slurm", cluster.submit("slurm", "echo ready; sleep 600", nodes=2))
        for minutes in range(1, 6):
            cluster.submit("slurm", "true", "--hold", "-t", minutes)
        tails = itertools.cycle(row[3:] for row in listing.rows(cluster.run(command.argv, env=command.env).stdout))
    text = "".join(listing.separator.join([*[str(n)] * 3, *next(tails), "\n"]) for n in range(1, jobs + 1))
    return lambda: list(map(details.job, listing.rows(text)))
