# SPDX-License-Identifier: GPL-3.0-or-later
"""Gather job history: from the listing, from what earlier runs recorded, and from the scheduler's accounts."""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from .. import hostlist
from ..decide.history import HeldRun
from ..decide.runs import Run
from ..errors import HostError, SchedulerError
from ..hosts.fleet import Fleet
from ..schedulers.base import Job, Scheduler, State
from .targets import with_uids

# How far back the accounts are searched for a job that is asked for by its id.
_LOOK_BACK = 30 * 86400


class JobHistory:
    """History is a help and never a need: what cannot be read or written becomes a note."""

    def __init__(self, scheduler: Scheduler, fleet: Fleet, notes: list[str]) -> None:
        self.scheduler, self.head, self.fleet, self.notes = scheduler, scheduler.head, fleet, notes
        self.cluster = " ".join([scheduler.name, *scheduler.cluster_names()])
        self.has_accounts = True  # until the scheduler says otherwise
        self.accounted_numbers: set[str] = set()  # the jobs that the accounts were found to have
        self.seen_over: dict[Run, float] = {}  # when a sweep first saw each of the runs that were looked up over

    def of_listing(self, jobs: Iterable[Job], listed_at: float) -> list[HeldRun]:
        """The rows that have held hosts."""
        rows = with_uids((job for job in jobs if job.hosts and job.started), self.head)
        return [self._held_run(job, job.uid, listed_at) for job in rows if job.uid is not None]

    def _held_run(self, job: Job, uid: int, listed_at: float) -> HeldRun:
        hosts, started = tuple(self.fleet.machines(job.hosts)), job.started or 0
        held = HeldRun(job.run, job.number, job.id, uid, hosts, started, has_unnamed_hosts=job.has_unnamed_hosts)
        if job.alive:  # a completing Slurm job's row has only the nodes that are not done yet
            # It may be completing for days, but it starts nothing once its notice has run out.
            until = job.ended + self.scheduler.notice([job]) if job.ended else math.inf
            held = held._replace(is_completing=job.state is State.ENDING)
            return held._replace(held_until=until, has_unnamed_hosts=not self.scheduler.lists_every_host(job))
        return held._replace(held_until=job.ended or started, over_by=job.ended or listed_at)

    def record(self, runs: Iterable[HeldRun], now: float, is_whole: bool = False, over: Collection[Run] = ()) -> None:
        """Keep runs on the head. `is_whole` says that no other run was alive `now`."""
        rows = [_row(run, now) for run in runs if not (run.has_unnamed_hosts and not run.is_over)]
        if not (rows or is_whole):
            return
        try:
            over_runs = [(run.job, run.task) for run in over]
            self.head.call(
                "record_runs", cluster=self.cluster, runs=rows, listed_at=now if is_whole else None, over=over_runs
            )
        except HostError as error:
            self.notes.append(f"{error}. This run was not added to it.")

    def recorded(self, times: Iterable[tuple[int, float]] = (), numbers: Iterable[str] = ()) -> list[HeldRun]:
        """The recorded runs that each uid had going at each time, and those of these job numbers."""
        rounded = sorted({(uid, round(when)) for uid, when in times})
        try:
            reply = self.head.call("look_up_runs", cluster=self.cluster, times=rounded, numbers=sorted(set(numbers)))
        except HostError as error:
            self.notes.append(f"{error}.")
            return []
        self.seen_over.update({Run(self.scheduler.name, job, task): when for job, task, when in reply["seen_over"]})
        return [self._from_row(row) for row in reply["runs"]]

    def _from_row(self, row: dict[str, Any]) -> HeldRun:
        return HeldRun(
            run=Run(self.scheduler.name, row["job"], row["task"]),
            number=row["number"],
            label=row["label"],
            uid=row["uid"],
            hosts=tuple(hostlist.expand(row["hosts"])),
            started=row["started"],
            held_until=row["held_until"],
            over_by=math.inf if row["over_by"] is None else row["over_by"],
            has_unnamed_hosts=bool(row["has_unnamed_hosts"]),
        )

    def accounted_by_number(self, numbers: Sequence[str]) -> list[HeldRun]:
        """What the scheduler's accounts say of these jobs."""
        runs = self._accounted(self.head.now() - _LOOK_BACK, self.head.now(), None, numbers) if numbers else []
        self.accounted_numbers.update(number for held in runs for number in (held.number, held.run.job))
        return runs

    def wait_for_accounts(self, numbers: set[str]) -> bool:
        """Grid Engine forgets a job at once and writes its accounts later. Returns whether they have any of these."""
        end = time.monotonic() + self.scheduler.accounts_delay
        while (missing := numbers - self.accounted_numbers) and self.has_accounts and time.monotonic() < end:
            self.fleet.progress("waiting for the scheduler's accounts")
            time.sleep(1)
            self.accounted_by_number(sorted(missing))
        return missing != numbers

    def accounted_by_time(self, times: Collection[tuple[int, float]]) -> list[HeldRun]:
        """The same for the runs that each uid had going around these times. It takes one question for all."""
        if not times:
            return []
        uids, moments = {uid for uid, _ in times}, [when for _, when in times]
        owner = self.head.users(*uids)[min(uids)] if len(uids) == 1 else None
        return [run for run in self._accounted(min(moments) - 2, max(moments) + 2, owner, ()) if run.uid in uids]

    def _accounted(self, since: float, until: float, owner: str | None, numbers: Sequence[str]) -> list[HeldRun]:
        if not self.has_accounts:
            return []
        try:
            jobs = self.scheduler.past_runs(since, until, owner, numbers)
        except SchedulerError:
            self.has_accounts = False
            return []
        return self.of_listing([job for job in jobs if job.ended is not None], self.head.now())


def _row(run: HeldRun, now: float) -> dict[str, Any]:
    return {
        "job": run.run.job,
        "task": run.run.task,
        "started": run.started,
        "number": run.number,
        "label": run.label,
        "uid": run.uid,
        "hosts": run.hosts[0] if len(run.hosts) == 1 else hostlist.fold(run.hosts),
        "held_until": min(run.held_until, now),
        "over_by": run.over_by if run.is_over else None,
        "has_unnamed_hosts": run.has_unnamed_hosts,
    }


def merged(listed: Sequence[HeldRun], past: Iterable[HeldRun], now: float) -> list[HeldRun]:
    """One entry for each run. `listed` must have all of the owners' live runs, so any other is over by `now`."""
    found: dict[tuple[Run, int], list[HeldRun]] = {}
    for run in listed:
        found.setdefault((run.run, run.uid), []).append(run)
    for run in past:
        others = found.setdefault((run.run, run.uid), [])
        for index, other in enumerate(others):
            if run.started <= other.held_until and other.started <= run.held_until:
                others[index] = _joined(other, run)
                break
        else:
            others.append(run._replace(over_by=min(run.over_by, now)))
    return [run for runs in found.values() for run in runs]


def _joined(one: HeldRun, other: HeldRun) -> HeldRun:
    """Two records of one run. The listing knew all of its hosts, and the accounts know when it ended."""
    hosts = tuple(dict.fromkeys([*one.hosts, *other.hosts]))
    one = one._replace(hosts=hosts, has_unnamed_hosts=one.has_unnamed_hosts and other.has_unnamed_hosts)
    if not one.is_over:
        return one
    return one._replace(held_until=max(one.held_until, other.held_until), over_by=min(one.over_by, other.over_by))
