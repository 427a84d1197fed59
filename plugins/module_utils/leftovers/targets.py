# SPDX-License-Identifier: GPL-3.0-or-later
"""Is this job over? Pure functions of the scheduler's listing and the surveys, which make targets of runs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping

from ..decide.evidence import ProcessEvidence
from ..decide.observation import Observation
from ..decide.rules import Doubt, Rules, Target
from ..decide.runs import Run
from ..decide.snapshot import Identity, Process, Snapshot
from ..decide.tracing import Trace
from ..hosts.fleet import Fleet
from ..hosts.head import Head
from ..schedulers.base import Job

# Schedulers give times in whole seconds.
_SLACK = 1.0
# A job's submission is dated by the scheduler's clock, which need not be the head's.
_CLOCK_SLACK = 5
_REUSED_ID = "older than the listed job of that id, so it may be an earlier job's"


class RunSummary:
    """What the surveys show of one run."""

    def __init__(self) -> None:
        self.uids: set[int] = set()  # of its processes, but for protected ones and system accounts'
        self.supervised_since = math.inf  # when its first live supervisor started
        self.restart = 0
        self.inherited: set[Run] = set()
        self.arrays: set[Run] = set()

    @property
    def is_supervised(self) -> bool:
        return self.supervised_since < math.inf


def summaries(observation: Observation, traced: Trace, scheduler: str, rules: Rules) -> dict[Run, RunSummary]:
    """The runs of the cluster that we asked which have any process."""
    found: dict[Run, RunSummary] = {}
    for host, snapshot in observation.snapshots.items():
        counted = set()  # sibling ranks add nothing to each other
        for process in snapshot.processes:
            evidence = traced.processes[host][process.pid]
            key = id(evidence), id(process.traits), process.uid
            if evidence.evidence and key not in counted and not process.is_dead:
                counted.add(key)
                _add(found, process, snapshot.born(process), evidence, rules)
    return {run: summary for run, summary in found.items() if run.scheduler == scheduler and not run.cluster}


def _add(found: dict[Run, RunSummary], process: Process, born: float, traced: ProcessEvidence, rules: Rules) -> None:
    traits = process.traits
    for evidence in traced.evidence:
        run = evidence.subject
        if not isinstance(run, Run):
            continue
        summary = found.setdefault(run, RunSummary())
        if traits.supervises:
            summary.supervised_since = min(summary.supervised_since, born)
            summary.inherited.update(set(traits.named_jobs) - {run})
            continue
        summary.restart = max(summary.restart, traits.restart)
        if not traced.protected_because and (evidence.firm or rules.is_ordinary(process.uid)):
            summary.uids.add(process.uid)
        if traits.array and run in traits.named_jobs:
            summary.arrays.add(traits.array)


class Listing:
    """The scheduler's rows, searchable by the name that processes have for their job."""

    def __init__(self, jobs: Iterable[Job] = ()) -> None:
        self.jobs = list(jobs)
        self._by_job: dict[str, list[Job]] = {}
        self._by_run: dict[Run, Job] = {}
        for job in self.jobs:
            self._by_job.setdefault(job.run.job, []).append(job)
            if job.alias:
                self._by_job.setdefault(job.alias, []).append(job)
            # A job that waits in several partitions, or ends while its next run waits, has several rows.
            if job.alive or job.run not in self._by_run:
                self._by_run[job.run] = job

    def find(self, run: Run) -> Job | None:
        """The row of a run, if it has one."""
        if run in self._by_run:
            return self._by_run[run]
        for job in self._by_job.get(run.job, ()):
            if run.task.isdecimal() and any(int(run.task) in tasks for tasks in job.tasks):  # among those that wait
                return job._replace(run=run, id=str(run))
            if not (run.task and job.run.task):  # one side does not say which task, so it may be this one
                return job._replace(run=run)
        return None

    def is_alive(self, run: Run) -> bool:
        """Whether a run is listed, in any state but ended."""
        job = self.find(run)
        return job is not None and job.alive


def whole(run: Run, job: Job | None, summary: RunSummary) -> Target:
    """All runs of a job, which may be one that the scheduler has forgotten."""
    inherited = tuple(sorted(summary.inherited))
    if job is None:
        owner = min(summary.uids) if len(summary.uids) == 1 else None
        return Target(run, str(run), owner, restart=summary.restart, inherited=inherited)
    # A requeue resets both times, and an earlier run's leftovers are older than either.
    begun = None if job.has_run_before else job.started or job.submitted
    earliest = min(begun, summary.supervised_since) - _SLACK if begun else -math.inf
    restart = max(job.restarts, summary.restart)
    return Target(run, job.id, job.uid, earliest=earliest, restart=restart, inherited=inherited)


def leftovers(run: Run, job: Job | None, summary: RunSummary, listed_at: float) -> Target | None:
    """What may be ended without deleting anything. `job` is the run's row in a listing made after the surveys."""
    if job is None or not job.alive:
        # A live supervisor knows better than a listing that may be wrong.
        return None if summary.is_supervised else whole(run, job, summary)
    latest = _end_of_earlier_runs(job, summary, listed_at) if job.restarts else None
    if latest is None:
        return None
    return Target(run, job.id, job.uid, latest=latest - _SLACK, restart=job.restarts - 1)


def _end_of_earlier_runs(job: Job, summary: RunSummary, listed_at: float) -> float | None:
    """The time before which all processes of a requeued job are leftovers, if that can be told."""
    if not job.hosts:
        # It waits for its next run. A live supervisor means that the earlier run may be using its notice.
        return None if summary.is_supervised else listed_at
    if job.started and summary.is_supervised:
        # Both must agree, since the scheduler's clock may not be the head's.
        return min(job.started, summary.supervised_since)
    return None


def earlier_supervisors(snapshot: Snapshot, listing: Listing) -> list[Identity]:
    """The supervisors whose job has been requeued since they began."""
    found = []
    for process in snapshot.processes:
        job = listing.find(process.traits.supervises) if process.traits.supervises else None
        if job and job.restarts and (not job.hosts or snapshot.born(process) < (job.started or 0) - _SLACK):
            found.append(process.identity)
    return found


def of_reused_ids(
    observation: Observation, traced: Trace, listing: Listing, found: Mapping[Run, RunSummary]
) -> dict[str, dict[Identity, Doubt]]:
    """By host, the processes that are older than the live job that they are tied to, and their descendants.

    They are named and never ended, since a wrong clock makes a live job's own processes look the same.
    """
    submitted = {}
    for run, summary in found.items():
        job = listing.find(run)
        # A requeue may reset the time, and what an earlier run left is a target in its own right.
        if job and job.alive and job.submitted and not job.restarts:
            submitted[run] = min(job.submitted, summary.supervised_since) - _CLOCK_SLACK
    if not submitted:
        return {}
    snapshots = observation.snapshots
    doubts = {host: dict(_older(snapshots[host], traced.processes[host], submitted)) for host in observation.hosts}
    return {host: some for host, some in doubts.items() if some}


def _older(
    snapshot: Snapshot, traced: Mapping[int, ProcessEvidence], submitted: Mapping[Run, float]
) -> Iterator[tuple[Identity, Doubt]]:
    older: set[int] = set()
    for process in snapshot.oldest_first():
        for evidence in traced[process.pid].evidence:
            run = evidence.subject
            if not isinstance(run, Run) or run not in submitted:
                continue
            if process.ppid in older or snapshot.born(process) < submitted[run]:
                older.add(process.pid)
                yield process.identity, Doubt(_REUSED_ID, run)


def recalled(target: Target, stored: Target | None, owner: int | None) -> Target:
    """Add what a stored survey, or the caller, knows about a job that the scheduler has forgotten."""
    if stored:
        target = stored._replace(deleted=target.deleted, restart=max(stored.restart or 0, target.restart or 0))
    return target if owner is None else target._replace(uid=owner)


def on_machines(jobs: Iterable[Job], fleet: Fleet) -> list[Job]:
    """The jobs with their hosts as surveys name them. Several of a scheduler's nodes may be one machine."""
    return [job._replace(hosts=tuple(fleet.machines(job.hosts))) if job.hosts else job for job in jobs]


def with_uids(jobs: Iterable[Job], head: Head) -> list[Job]:
    """Fill in the uids that the scheduler does not give."""
    jobs = list(jobs)
    names = {job.owner for job in jobs if job.uid is None}
    uids = head.uids(*names) if names else {}
    return [job._replace(uid=uids[job.owner]) if job.uid is None else job for job in jobs]
