"""The mirror: the cost of an event, categories of a long queue, memory, and how soon the rulebook ends a leak."""

import itertools
import subprocess
import sys
import time

from ansible_collections.jobwarden.hpc.plugins.module_utils.mirror import categories
from ansible_collections.jobwarden.hpc.plugins.module_utils.mirror.events import Change, JobEvent
from ansible_collections.jobwarden.hpc.plugins.module_utils.mirror.mirror import Mirror
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.base import State
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.gridengine import requests as qstat_requests
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.queue_state import (
    Entry,
    Kind,
    Placement,
    Policy,
    Row,
    Wait,
    assemble,
)
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.slurm import requests as squeue_requests
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.slurm import squeue

from tests.integration.cleaning import LEAK, ranks
from tests.integration.watching import held
from tests.lab import rulebook
from tests.lab.cluster import SCHEDULERS, Cluster, wait_until

from .timing import Figure, medians, under

POLICIES = [Policy(Kind.ACCESS_LIST, "staff", used=True, members=("user1", "user2"))]
JOBS = 100_000


def run(options):
    yield event_cost()
    yield memory()
    with Cluster() as cluster:
        for scheduler in SCHEDULERS:
            yield from long_queue(cluster, scheduler)
            yield leak_to_end(cluster, scheduler)


def entry(number, kinds=12):
    request = (f"-l h_rt={number % kinds}",)
    return Entry(str(number), "job", f"user{number % 200}", request, waiting=(Wait(State.PENDING),), priority=0.5)


def mirror_of(jobs):
    mirror = Mirror(assemble((Row(entry(number)) for number in range(jobs)), policies=POLICIES))
    assert mirror.categories
    return mirror


def turnover(oldest, jobs, kinds=12):
    """Without end: a job arrives, and the oldest is modified, starts and ends."""
    for number in itertools.count(oldest):
        old = entry(number, kinds)
        placement = Placement(old.id, old.id, old.id, State.RUNNING, hosts=("node1",))
        yield JobEvent(Change.ADDED, entry(number + jobs, kinds))
        yield JobEvent(Change.MODIFIED, old._replace(priority=1))
        yield JobEvent(Change.STARTED, old, placement)
        yield JobEvent(Change.ENDED, old, placement)


def event_cost(batch=20_000, rounds=7):
    def contender(jobs):
        mirror, events = mirror_of(jobs), turnover(0, jobs)
        batches = [list(itertools.islice(events, batch)) for _ in range(rounds)]
        batches.reverse()
        return lambda: sum(map(mirror.apply, batches.pop()))

    times = medians({"short": contender(1000), "long": contender(JOBS)}, rounds)
    short, long = (times[name] / batch * 1e6 for name in ("short", "long"))
    case = "One event in a mirror of 100,000 jobs"
    return Figure(
        case, f"{long:.1f} µs", f"1,000 jobs: {short:.1f} µs", f"{long / short:.2f}x", "under 1.5x", long < 1.5 * short
    )


def memory():
    """In a process of its own, whose peak is not that of the other cases."""
    program = "from benchmarks.mirror import print_peaks; print_peaks()"
    early, late = map(float, subprocess.check_output([sys.executable, "-c", program]).split())
    case = "Peak memory after 1,000,000 events, every job a new category"
    return Figure(
        case, f"{late:.1f} MB", f"after 100,000: {early:.1f} MB", f"{late - early:+.1f} MB", "flat", late - early < 1
    )


def print_peaks():
    mirror, events = mirror_of(1000), turnover(0, 1000, kinds=10**9)
    for number in (100_000, 900_000):
        sum(map(mirror.apply, itertools.islice(events, number)))
        with open("/proc/self/status") as status:
            print(next(int(line.split()[1]) / 1024 for line in status if line.startswith("VmHWM")))


def long_queue(cluster, scheduler):
    """A real listing of a dozen kinds of job, repeated under new ids."""
    for minutes in range(1, 13):
        held(cluster, scheduler, *(["-t", minutes] if scheduler == "slurm" else ["-l", f"h_rt=0:{minutes}:0"]))
    parse = repeated_squeue(cluster) if scheduler == "slurm" else repeated_qstat(cluster)
    cluster.reset()
    rows = list(parse())

    def summarise():
        found = categories.summarise(Mirror(assemble(rows, policies=POLICIES)), time.time(), False, lambda _: {})
        assert (len(found), sum(category["count"] for category in found)) == (12, JOBS)
        categories.lines({"categories": found})

    times = medians({"summarise": summarise, "parse": lambda: list(parse())}, 3)
    figure = under(f"Categories of 100,000 jobs beyond reading the listing, {scheduler}", times["summarise"], 2, "s")
    yield figure._replace(beside=f"parsing the listing: {times['parse']:.2f} s")


def repeated_qstat(cluster):
    text = cluster.run(["qstat", "-xml", "-u", "*", *qstat_requests.OPTIONS]).stdout
    before, *rows = text.split("<job_list")
    rows[-1], end, after = rows[-1].partition("</job_list>")
    rows[-1] += end
    tails = itertools.cycle(row.partition("</JB_job_number>")[2] for row in rows)
    rows = (f'<job_list state="pending"><JB_job_number>{n}</JB_job_number>{next(tails)}' for n in range(1, JOBS + 1))
    xml = "".join([before, *rows, after])
    return lambda: qstat_requests.parse(xml, {"h_rt": "TIME"})


def repeated_squeue(cluster):
    listing = squeue.Listing(squeue_requests.FIELDS)
    command = listing.command()
    tails = itertools.cycle(row[3:] for row in listing.rows(cluster.run(command.argv, env=command.env).stdout))
    text = "".join(listing.separator.join([*[str(n)] * 3, *next(tails), "\n"]) for n in range(1, JOBS + 1))
    return lambda: squeue_requests.rows(listing.rows(text))


def leak_to_end(cluster, scheduler, rounds=2):
    times = []
    with rulebook.running(cluster, scheduler):
        for _ in range(rounds):
            job = cluster.start_mpi(scheduler, LEAK)
            # Just after a poll is the worst moment to end.
            rulebook.wait_until_seen(cluster, scheduler, job)
            cluster.delete(scheduler, job)
            ended = time.monotonic()
            assert ranks(cluster), "a plain delete was meant to leak"
            wait_until(lambda: not ranks(cluster), "the rule to end the ranks")
            times.append(time.monotonic() - ended)
    cluster.reset()
    return under(
        f"From a job's end to its leaked ranks' end by the rulebook, {scheduler}, worst of {rounds}",
        max(times),
        10,
        "s",
    )
