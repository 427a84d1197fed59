"""Looking a process's birth up in a job history of a million runs."""

import random
import resource
import tempfile
import time

from ansible_collections.jobwarden.hpc.plugins.module_utils.node import job_history, storage

from .timing import under

RUNS, USERS, YEAR = 1_000_000, 50, 365 * 86400


def run(options):
    with tempfile.TemporaryDirectory() as directory:
        storage.state_directory = lambda *below: "/".join([directory, *below])
        chance = random.Random(1)
        for first in range(0, RUNS, 20_000):
            job_history.record("slurm ours", [made_up(number, chance) for number in range(first, first + 20_000)], None)
        # Half of all runs are one user's, and twenty of her processes are asked about.
        births = [(0, chance.uniform(0, YEAR)) for _ in range(20)]
        start = time.perf_counter()
        found = job_history.look_up("slurm ours", births, ["12345", "999999"])
        seconds = time.perf_counter() - start
    assert len(found["runs"]) > len(births)
    yield under("A look-up of 20 births and 2 ids among a million runs", seconds, 0.2, "s")
    yield under(
        "The same, memory, with building it", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, 100, "MB"
    )


def made_up(number, chance):
    started = number * YEAR // RUNS
    ended = started + int(chance.expovariate(1 / 7200))
    names = {"job": str(number), "task": "", "number": str(number), "label": str(number)}
    times = {"started": started, "held_until": ended, "over_by": ended}
    hosts = f"node[{number % 990}-{number % 990 + 7}]"
    return {**names, **times, "uid": number % 2 and chance.randrange(USERS), "hosts": hosts, "has_unnamed_hosts": False}
