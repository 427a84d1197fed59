# SPDX-License-Identifier: GPL-3.0-or-later
"""Every user's process on one host, under what accounts for it. It only sorts the verdicts of a sweep's Plan."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..decide import guards
from ..decide.evidence import ProcessEvidence, Protection
from ..decide.exemptions import exempt_processes
from ..decide.plan import Plan
from ..decide.runs import Run
from ..decide.snapshot import Process, Role
from ..decide.subjects import Strays, Subject
from ..decide.verdicts import Finding, Verdict
from ..errors import JobwardenError, UsageError
from ..hosts.fleet import Fleet
from ..leftovers.brakes import no_brakes
from ..leftovers.stuck import Stuck
from ..leftovers.sweep import workflow
from ..leftovers.sweep.options import SweepOptions
from ..leftovers.targets import Listing
from ..schedulers.base import Job, Scheduler, State


class Under(str, enum.Enum):
    """What accounts for a process, in the order in which a node's are listed."""

    JOB = "job"
    LOGIN = "login"
    MULTIPLEXER = "multiplexer"
    SERVICE = "service"
    EXEMPT = "exempt"
    ENDING_JOB = "ending job"
    UNCLEAR = "unclear"
    STRAY = "stray"
    ENDED_JOB = "ended job"
    ENDED_LAUNCH = "ended launch"


_PERSONS = {Protection.LOGIN: Under.LOGIN, Protection.MULTIPLEXER: Under.MULTIPLEXER}
_NO_TERMINAL = "started over ssh, with no terminal"


class Entry(NamedTuple):
    process: Process
    under: Under
    label: str = ""  # of its job or launch
    why: str = ""
    is_orphan: bool = False  # a sweep would end it


class Census(NamedTuple):
    host: str
    plan: Plan
    entries: Sequence[Entry]
    jobs: Sequence[Job]  # those that are alive here
    ending: Sequence[Job]  # those of them that are being ended, and wait for this host
    stuck: Sequence[Stuck]
    notes: Sequence[str]

    def age(self, process: Process) -> float:
        """In seconds."""
        snapshot = self.plan.observation.snapshots[self.host]
        return max(0, snapshot.taken - snapshot.born(process))


def find_host(spelling: str, scheduler: Scheduler, fleet: Fleet) -> str:
    """The scheduler's name for a host."""
    fleet.use(scheduler)
    selected = fleet.select([spelling])
    if selected.excluded:
        raise UsageError(f"{spelling} is outside the limit")
    if not selected.hosts:
        raise UsageError(f"{spelling} is not one of {scheduler.name}'s hosts")
    return selected.hosts[0]


def take(host: str, scheduler: Scheduler, fleet: Fleet) -> Census:
    """Look at a host as a sweep would. Raises JobwardenError if it or the scheduler does not answer."""
    fleet.only_look(beyond_jobs=True)
    fleet.require([host])
    account = workflow.look(SweepOptions(no_brakes, hosts=[host], dry_run=True), scheduler, fleet)
    if host not in account.plan.findings:
        raise fleet.failures.get(host) or JobwardenError(f"{host} is powered down")
    plan, listing = account.plan, account.search.listing
    jobs = [job for job in listing.jobs if job.alive and host in fleet.machines(job.hosts)]
    ending = [job for job in jobs if job.state is State.ENDING and host in fleet.machines(scheduler.holders(job))]
    notes = [*account.search.observer.notes, *scheduler.head.notes]
    notes += [f"{error}; it was asked only for evidence." for error in fleet.failures.values()]
    sorter = _Sorter(plan, host, listing, scheduler.name)
    entries = [sorter.entry(process) for process in sorter.snapshot.processes if sorter.is_listed(process)]
    sources = account.search.explainer.compute_sources(set(filter(None, map(_ssh_source, entries))))
    entries = [_from_compute_host(entry, sources.get(_ssh_source(entry), "")) for entry in entries]
    return Census(host, plan, entries, jobs, ending, account.stuck, notes)


def _ssh_source(entry: Entry) -> str:
    """The address that a process was started from, if all that accounts for it is a live ssh with no terminal."""
    origin = entry.process.traits.origin
    return origin.source if origin and entry.why == _NO_TERMINAL else ""


def _from_compute_host(entry: Entry, source: str) -> Entry:
    """That is how jobs start their workers, so it is not taken for a login."""
    if not source:
        return entry
    return entry._replace(under=Under.UNCLEAR, why=f"an ssh from {source} started it, for no known job or login")


def _is_in_persons_session(found: ProcessEvidence) -> bool:
    """Whatever variables it has picked up."""
    is_connected = found.protected_because is Protection.PERSONS_SSH and found.has_live_starter
    return not found.is_firm and (found.terminal or is_connected)


def _doubt(finding: Finding) -> str:
    return f"may be left from job {finding.run}; {finding.why}" if finding.run else finding.why


class _Sorter:
    def __init__(self, plan: Plan, host: str, listing: Listing, scheduler: str) -> None:
        self.rules, self.listing, self.scheduler = plan.rules, listing, scheduler
        self.snapshot, self.traced = plan.observation.snapshots[host], plan.trace.processes[host]
        self.processes: Mapping[int, Process] = {process.pid: process for process in self.snapshot.processes}
        self.findings = {finding.process.pid: finding for finding in plan.findings[host]}
        self.supervised = {process.traits.supervises for process in self.snapshot.processes}
        self.doubts = plan.rules.on(host).doubts
        self.exempt = exempt_processes(self.snapshot, plan.rules.on(host))

    def is_listed(self, process: Process) -> bool:
        if process.is_dead or process.pid in self.snapshot.own or process.traits.supervises:
            return False
        return self.rules.is_ordinary(process.uid) or self.traced[process.pid].is_firm

    def entry(self, process: Process) -> Entry:
        found, finding = self.traced[process.pid], self.findings.get(process.pid)
        if finding and finding.subject and finding.verdict is Verdict.MEMBER:
            return self._leftover(finding, finding.subject)._replace(is_orphan=True)
        if found.protected_because in _PERSONS and not found.tracked_by:
            return Entry(process, _PERSONS[found.protected_because])
        if live := self._live_run(found, finding):
            return self._of_live_job(process, live)
        if finding:
            return self._spared(finding, found)
        if found.runs:
            why = f"it is tied to {guards.describe(found.runs[0])}, which is not known to be alive or over"
            return Entry(process, Under.UNCLEAR, why=why)
        return self._by_starter(process, found)

    def _live_run(self, found: ProcessEvidence, finding: Finding | None) -> Run | None:
        """None too if the process is as firmly tied to a job that is over, or is older than the live one."""
        live = [run for run in found.runs if self._is_alive(run)]
        if finding and finding.process.identity in self.doubts:
            return None
        is_contested = finding and finding.evidence and finding.evidence.firm and finding.subject not in live
        return live[0] if live and not is_contested else None

    def _spared(self, finding: Finding, found: ProcessEvidence) -> Entry:
        """A process that a sweep names, and would not end."""
        process = finding.process
        if process.pid in self.exempt:
            return Entry(process, Under.EXEMPT, why=finding.why)
        if finding.verdict is Verdict.STRAY or isinstance(finding.subject, Strays):
            return Entry(process, Under.STRAY, why=finding.why)
        if _is_in_persons_session(found):
            return Entry(process, Under.LOGIN)
        if finding.evidence and len(found.runs) <= 1 and not found.protected_because:
            return self._leftover(finding, finding.evidence.subject)
        return Entry(process, Under.UNCLEAR, why=_doubt(finding))

    def _is_ours(self, run: Run) -> bool:
        return run.scheduler == self.scheduler and not run.cluster

    def _is_alive(self, run: Run) -> bool:
        """Another scheduler's job counts as alive while its supervisor is, since that scheduler was not asked."""
        if self._is_ours(run):
            return self.listing.is_alive(run)
        return run in self.supervised

    def _of_live_job(self, process: Process, run: Run) -> Entry:
        job = self.listing.find(run) if self._is_ours(run) else None
        if job is None:
            return Entry(process, Under.JOB, guards.describe(run))
        return Entry(process, Under.ENDING_JOB if job.state is State.ENDING else Under.JOB, job.id)

    def _leftover(self, finding: Finding, subject: Subject) -> Entry:
        under = Under.ENDED_JOB if isinstance(subject, Run) else Under.ENDED_LAUNCH
        return Entry(finding.process, under, self.rules.targets[subject].label, finding.why)

    def _by_starter(self, process: Process, found: ProcessEvidence) -> Entry:
        """Nothing ties it to a job, so it goes under whatever started it."""
        if found.terminal:
            return Entry(process, Under.LOGIN)
        if process.traits.unread:
            return Entry(process, Under.UNCLEAR, why="reading its environment blocked")
        starter = self._starter(process)
        if "sshd" in starter.command and starter.traits.role == Role.DAEMON:
            return Entry(process, Under.LOGIN, why="" if starter is process else _NO_TERMINAL)
        if found.has_live_starter:
            return Entry(process, Under.SERVICE)
        return Entry(process, Under.UNCLEAR, why="nothing on this host ties it to a job or a login")

    def _starter(self, process: Process) -> Process:
        """The nearest daemon above a process, or else its oldest ancestor."""
        seen = set()
        while process.traits.role != Role.DAEMON and process.ppid in self.processes and process.pid not in seen:
            seen.add(process.pid)
            process = self.processes[process.ppid]
        return process
