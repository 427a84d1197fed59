# SPDX-License-Identifier: GPL-3.0-or-later
"""The rest of a health check that has a suspect: what a sweep of this host would prove."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from .. import schedulers
from ..decide.evidence import Protection
from ..decide.snapshot import Process
from ..errors import ChoiceError, JobwardenError, UnreachableError, UsageError
from ..hosts.fleet import Fleet
from ..hosts.head import Head
from ..hosts.transports.base import InProcess, Request, check_time
from ..hosts.transports.sessions import is_this_host
from ..leftovers.targets import with_uids
from ..schedulers.base import Job, Scheduler
from ..text import count, shorten
from . import census, rows
from .census import Census, Under

_UNPROVEN = (Under.UNCLEAR, Under.STRAY, Under.ENDED_JOB)
_DEADLINES_IN_ALL = 4

OpenFleet = Callable[[], contextlib.AbstractContextManager[Fleet]]


class _OutOfTime(BaseException):
    """Not an Exception, so that nothing takes it for the failure of one command and goes on."""


class _ThisHostAlone(InProcess):
    was_asked_for_another = False

    def call(self, host: str, request: Request, deadline: float) -> Any:
        if not is_this_host(host):
            self.was_asked_for_another = True
            raise UnreachableError(host, "it was not called")
        return super().call(host, request, deadline)


def confirm(
    name: str,
    scheduler_name: str | None,
    min_age: float,
    deadline: float,
    over_ssh: OpenFleet,
) -> dict[str, Any]:
    """The keys of a check's result that say what was found on the host of that name, which is this one."""
    check_time("deadline", deadline)
    with _time_limit(_DEADLINES_IN_ALL * deadline):
        try:
            scheduler = schedulers.choose(Head(timeout=deadline), scheduler_name)
        except ChoiceError as error:  # the same call passes on a node with no suspect, so it must not fail this one
            raise JobwardenError(str(error)) from None
        return _look(name, scheduler, min_age, deadline, over_ssh)


@contextlib.contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """A slow scheduler may answer each command just in time, and NHC fails a node whose check takes too long."""

    def give_up(*_: object) -> None:
        raise _OutOfTime

    before = signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    except _OutOfTime:
        raise JobwardenError(f"the scheduler and the other hosts took more than {seconds:g} s") from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def _look(name: str, scheduler: Scheduler, min_age: float, deadline: float, over_ssh: OpenFleet) -> dict[str, Any]:
    transport = _ThisHostAlone()
    alone = Fleet(transport, deadline)
    try:
        host = census.find_host(name, scheduler, alone)
    except UsageError as error:  # the call is right, and a node that is being added or removed is not at fault
        raise JobwardenError(str(error)) from None
    taken = census.take(host, scheduler, alone)
    found = _findings(taken, scheduler, min_age)
    if not found and transport.was_asked_for_another and _has_user_without_job(taken, scheduler):
        # Only the host that started them can tell whether processes that carry no job id are orphans.
        with over_ssh() as fleet:
            found = _findings(
                census.take(census.find_host(name, scheduler, fleet), scheduler, fleet), scheduler, min_age
            )
    return found


def _has_user_without_job(taken: Census, scheduler: Scheduler) -> bool:
    """So that a node which only runs live jobs never calls another."""
    owners = {job.uid for job in with_uids(taken.jobs, scheduler.head)}
    return any(entry.under in _UNPROVEN and entry.process.uid not in owners for entry in taken.entries)


def _findings(taken: Census, scheduler: Scheduler, min_age: float) -> dict[str, Any]:
    """Empty if the host is healthy."""
    orphans = [entry for entry in taken.entries if entry.is_orphan and taken.age(entry.process) >= min_age]
    stuck_jobs = [job for job in taken.ending if _is_stuck(job, taken, min_age)]
    stuck = [each for each in taken.stuck if taken.age(each.process) >= min_age]
    if not (orphans or stuck_jobs or stuck):
        return {}
    users = scheduler.head.users(*{entry.process.uid for entry in orphans})
    found: dict[str, Any] = {
        "orphans": [rows.process(entry, taken, users) for entry in orphans],
        "stuck_jobs": list(map(rows.job, stuck_jobs)),
        "stuck_processes": [each.row() for each in stuck],
    }
    parts = [
        *_orphan_phrases(found["orphans"]),
        *(f"job {job.id} is stuck in {job.native_state}" for job in stuck_jobs),
    ]
    parts += [each.message().rstrip(".") for each in stuck]
    return {**found, "verdict": "unhealthy", "summary": shorten("; ".join(parts), 200)}


def _is_stuck(job: Job, taken: Census, min_age: float) -> bool:
    """Every job takes a moment to end. One is stuck only if something here shows why it does not."""
    traced = taken.plan.trace.processes[taken.host]
    snapshot = taken.plan.observation.snapshots[taken.host]

    def holds_it_up(process: Process) -> bool:
        found = traced[process.pid]
        # Slurm runs its epilog as root, and not always under a step daemon.
        is_epilog = found.protected_because is Protection.HOOK or (process.uid == 0 and not found.tracked_by)
        return process.stuck or is_epilog or bool(process.traits.supervises and process.state == "T")

    return any(
        job.run in traced[process.pid].runs and taken.age(process) >= min_age and holds_it_up(process)
        for process in snapshot.processes
        if not process.is_dead and process.pid not in snapshot.own
    )


def _orphan_phrases(orphans: Sequence[Mapping[str, Any]]) -> Iterable[str]:
    by_owner: dict[str, list[Mapping[str, Any]]] = {}
    for row in orphans:
        owner = f"job {row['job']}" if row["job"] else "an MPI launch"
        by_owner.setdefault(f"{owner} ({row['user']})", []).append(row)
    return (f"{count(len(some), 'orphan')} of {owner}" for owner, some in by_owner.items())
