# SPDX-License-Identifier: GPL-3.0-or-later
"""Which runs are over, and what is known about each. Pure functions of the listing and the surveys."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ..decide.evidence import Standing
from ..decide.runs import Run
from ..decide.snapshot import Snapshot
from ..decide.verdicts import Case, Target
from ..schedulers.base import Job

# Schedulers give times in whole seconds.
_SLACK = 1.0


@dataclass
class Sighting:
    """What the surveys show of one run."""

    uids: set[int] = field(default_factory=set)  # of the ordinary users' processes that no guard shelters
    kept_since: float = math.inf  # when its first live supervisor started
    restart: int = 0
    inherited: set[Run] = field(default_factory=set)
    arrays: set[Run] = field(default_factory=set)


def sightings(
    snapshots: Mapping[str, Snapshot], standings: Mapping[str, Mapping[int, Standing]], rules: Case
) -> dict[Run, Sighting]:
    found: dict[Run, Sighting] = {}
    for host, snapshot in snapshots.items():
        alike = set()
        for process in snapshot.processes:
            standing, traits = standings[host][process.pid], process.traits
            key = id(standing), id(traits), process.uid, traits.supervises and process.pid
            if process.state in "ZX" or key in alike:
                continue
            alike.add(key)
            for claim in standing.claims:
                seen = found.get(claim.run) or found.setdefault(claim.run, Sighting())
                if traits.supervises:
                    seen.kept_since = min(seen.kept_since, snapshot.born(process))
                    seen.inherited.update(run for run in traits.names if run != claim.run)
                    continue
                seen.restart = max(seen.restart, traits.restart)
                if not standing.shelter and (claim.firm or rules.is_ordinary(process.uid)):
                    seen.uids.add(process.uid)
                if traits.array and claim.run in traits.names:
                    seen.arrays.add(traits.array)
    return found


class Rows:
    """A listing, searchable by the name that processes have for their job."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._by_job: dict[str, list[Job]] = {}
        self._by_run: dict[Run, Job] = {}
        for job in jobs:
            self._by_job.setdefault(job.run.job, []).append(job)
            # A job that waits in several partitions, or ends while its next run waits, has several rows.
            if job.alive or job.run not in self._by_run:
                self._by_run[job.run] = job

    def find(self, run: Run) -> Job | None:
        if run in self._by_run:
            return self._by_run[run]
        for job in self._by_job.get(run.job, ()):
            if run.task.isdecimal() and any(int(run.task) in tasks for tasks in job.tasks):  # among those that wait
                return job._replace(run=run, id=str(run))
            if not (run.task and job.run.task):  # one side does not say which task, so it may be this one
                return job._replace(run=run)
        return None


def whole(run: Run, job: Job | None, seen: Sighting) -> Target:
    """All runs of a job, which may be one that the scheduler has forgotten."""
    inherited = tuple(sorted(seen.inherited))
    if job is None:
        owner = min(seen.uids) if len(seen.uids) == 1 else None
        return Target(run, str(run), owner, restart=seen.restart, inherited=inherited)
    # A requeue resets both times, and an earlier run's leftovers are older than either.
    begun = None if job.has_run_before else job.started or job.submitted
    earliest = min(begun, seen.kept_since) - _SLACK if begun else -math.inf
    return Target(run, job.id, job.uid, False, earliest, math.inf, max(job.restarts, seen.restart), inherited)


def leftovers(run: Run, job: Job | None, seen: Sighting, listed_at: float) -> Target | None:
    """What may be ended without deleting anything. `job` is the run's row in a listing made after the surveys."""
    if job is None or not job.alive:
        # A live supervisor knows better than a listing that may be wrong.
        return whole(run, job, seen) if seen.kept_since == math.inf else None
    if not job.restarts:
        return None
    if not job.hosts and seen.kept_since == math.inf:  # else the earlier run may be using its notice
        latest = listed_at
    elif (
        job.hosts and job.started and seen.kept_since < math.inf
    ):  # two witnesses, since the scheduler's clock may not be ours
        latest = min(job.started, seen.kept_since)
    else:
        return None
    return Target(run, job.id, job.uid, latest=latest - _SLACK, restart=job.restarts - 1)


def earlier_supervisors(snapshot: Snapshot, rows: Rows) -> list[tuple[int, int]]:
    """The pid and start of each supervisor whose job has been requeued since it began."""
    return [
        (process.pid, process.start)
        for process in snapshot.processes
        if process.traits.supervises and (job := rows.find(process.traits.supervises)) and job.restarts
        if not job.hosts or snapshot.born(process) < (job.started or 0) - _SLACK
    ]


def recalled(target: Target, stored: Target | None, owner: int | None) -> Target:
    """Add what a stored survey, or the caller, knows about a job that the scheduler has forgotten."""
    if stored:
        target = stored._replace(deleted=target.deleted, restart=max(stored.restart, target.restart))
    return target if owner is None else target._replace(uid=owner)
