# SPDX-License-Identifier: GPL-3.0-or-later
"""One node whole: its state in the scheduler, every user's process, and a verdict."""

from __future__ import annotations

from collections import Counter
from typing import Any

from .. import hostlist
from ..errors import HostError, JobwardenError, SchedulerError, UsageError
from ..hosts.fleet import Fleet
from ..hosts.transports.base import check_time
from ..leftovers.end import Problem, log
from ..leftovers.report import conclude
from ..schedulers.base import Scheduler
from ..text import count
from . import census, rows, service
from .census import Census, Under

VERSION = 1
SAMPLE = 0.25

_PLACES = {under: place for place, under in enumerate(Under)}
# What keeps a node from being clean: how to count it, in the singular and the plural.
_LEFTOVERS = {
    Under.ENDED_JOB: ("process of an ended job", "processes of ended jobs"),
    Under.ENDED_LAUNCH: ("process whose MPI launcher is gone", "processes whose MPI launcher is gone"),
    Under.STRAY: ("stray", "strays"),
    Under.UNCLEAR: ("process that may be left over", "processes that may be left over"),
}


def describe(
    spelling: str, scheduler: Scheduler, fleet: Fleet, sample: float = SAMPLE, resume: bool = False
) -> dict[str, Any]:
    """What every front returns. With `resume`, a node that is verified clean is returned to service."""
    _check_call(spelling, scheduler, sample, resume)
    host = census.find_host(spelling, scheduler, fleet)
    queues = service.queues_of(spelling, scheduler, fleet)
    result: dict[str, Any] = {"version": VERSION, "scheduler": scheduler.name, "host": host, **service.describe(queues)}
    result.update(verdict="unknown", jobs=[], processes=[], stuck_processes=[], resumed=False)
    problems: list[Problem] = []
    notes: list[str] = []
    summary = f"{host} could not be checked."
    try:
        taken = census.take(host, scheduler, fleet)
        result.update(_contents(taken, scheduler, fleet, sample))
        notes = [*taken.notes, *(each.message() for each in taken.stuck)]
        result["verdict"], summary = _verdict(taken)
    except UsageError:
        raise
    except JobwardenError as error:
        problems.append(Problem(f"{str(error).rstrip('.')}."))

    if resume and result["verdict"] != "clean":
        problems.append(Problem(f"{host} was not resumed, because it is not verified clean."))
    elif resume and (nodes := service.taken_out(queues)):
        problems += _resume(spelling, nodes, result, scheduler, fleet)
        summary += " It is back in service." if result["resumed"] else ""
    elif resume:
        summary += " It is not drained, so nothing was changed."
    result.setdefault("changed", False)
    return conclude(result, summary, problems, notes)


def _check_call(spelling: str, scheduler: Scheduler, sample: float, resume: bool) -> None:
    if hostlist.expand(spelling) != [spelling]:
        raise UsageError(f"{spelling!r} is not the name of one host. For several, use a sweep with --dry-run.")
    if sample < 0:
        raise UsageError("the sample cannot be negative")
    check_time("sample", sample)
    if resume and not scheduler.can_resume:
        raise UsageError(f"jobwarden cannot resume a node under {scheduler.name}. Nothing was changed.")


def _contents(taken: Census, scheduler: Scheduler, fleet: Fleet, sample: float) -> dict[str, Any]:
    users = scheduler.head.users(*{entry.process.uid for entry in taken.entries})
    usage = _usage(taken, fleet, sample)
    processes = []
    for entry in sorted(taken.entries, key=lambda each: (_PLACES[each.under], each.label, each.process.pid)):
        cpu_percent, wait_channel = usage.get(entry.process.pid, (None, entry.process.wait_channel))
        row = rows.process(entry, taken, users)
        processes.append({**row, "cpu_percent": cpu_percent, "wait_channel": wait_channel or None})
    stuck = [each.row() for each in taken.stuck]
    return {"jobs": list(map(rows.job, taken.jobs)), "processes": processes, "stuck_processes": stuck}


def _usage(taken: Census, fleet: Fleet, sample: float) -> dict[int, tuple[float | None, str]]:
    if not taken.entries:
        return {}
    request = {"operation": "usage", "processes": [entry.process.identity for entry in taken.entries], "sample": sample}
    replies = fleet.ask({taken.host: request}, working=sample)
    if taken.host not in replies:
        raise fleet.failures[taken.host]
    return {pid: (cpu_percent, wait_channel) for pid, cpu_percent, wait_channel in replies[taken.host]}


def _verdict(taken: Census) -> tuple[str, str]:
    """In a word, and in a sentence."""
    numbers = Counter(entry.under for entry in taken.entries)
    faults = [count(numbers[under], *names) for under, names in _LEFTOVERS.items() if numbers[under]]
    if taken.stuck:
        faults.append(count(len(taken.stuck), "stuck process", "stuck processes"))
    if taken.ending:
        faults.append(
            count(len(taken.ending), "job that has not finished ending", "jobs that have not finished ending")
        )
    if not faults:
        jobs = count(len({job.id for job in taken.jobs}), "live job") if taken.jobs else "no jobs"
        return "clean", f"{taken.host} is clean, with {jobs}."
    return "not clean", f"{taken.host} is not clean: {', '.join(faults)}."


def _resume(
    spelling: str, nodes: list[str], result: dict[str, Any], scheduler: Scheduler, fleet: Fleet
) -> list[Problem]:
    """Resume the nodes, and put what the scheduler then says of them in the result."""
    host, problems = result["host"], []
    try:
        scheduler.resume(nodes)
        result["changed"] = True
        why = f"verified clean; it was {result['state']} ({result['reason'] or 'no reason given'})"
        problems += log(scheduler.head, [{"event": "undrain", "host": host, "why": why}])
        queues = service.queues_of(spelling, scheduler, fleet)
    except (SchedulerError, HostError) as error:
        return [*problems, Problem(f"{str(error).rstrip('.')}. {host} is not verified to be back in service.")]
    result.update(service.describe(queues), resumed=not service.taken_out(queues))
    if not result["resumed"]:
        problems.append(Problem(f"{host} was told to resume, but is still {result['state']}."))
    return problems
