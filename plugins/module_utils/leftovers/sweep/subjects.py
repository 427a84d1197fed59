# SPDX-License-Identifier: GPL-3.0-or-later
"""A sweep's targets: runs that are over, launches whose launcher is gone, and each user's strays.

Pure functions of the surveys and the listing. What they conclude about a launch or a stray becomes evidence in the
Observation, so that it is followed and guarded like any other.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...decide.evidence import Evidence, Kind, Protection, RememberedProcess
from ...decide.link_evidence import LinkEvidence
from ...decide.observation import Observation
from ...decide.rules import Doubt, Rules, Target
from ...decide.runs import Run
from ...decide.snapshot import Identity, Process, Snapshot
from ...decide.subjects import MpiLaunch, Strays, Subject
from ...decide.tracing import Trace
from ...decide.verdicts import is_stray, may_be_judged
from ...hostlist import short
from ...schedulers.base import Job
from .. import launches, targets
from ..launches import Launcher, LaunchSummary
from ..targets import Listing, RunSummary


class Suspects(NamedTuple):
    """What seems to be left over, by one listing."""

    traced: Trace
    summaries: Mapping[Run, RunSummary]
    runs: Sequence[Run]  # they have processes, and are over or have been requeued
    launches: Sequence[LaunchSummary]


class Confirmation(NamedTuple):
    """The scheduler's answer when it is asked about the suspect runs by id."""

    runs: Sequence[Run]  # those that it was asked about
    listing: Listing
    listed_at: float


class Subjects(NamedTuple):
    observation: Observation
    targets: Mapping[Subject, Target]
    doubts: Mapping[str, Mapping[Identity, Doubt]]  # by host


def suspects(observation: Observation, traced: Trace, scheduler: str, listing: Listing, rules: Rules) -> Suspects:
    """See what the listing does not account for."""
    summaries = targets.summaries(observation, traced, scheduler, rules)
    runs = [run for run in summaries if not (job := listing.find(run)) or not job.alive or job.restarts]
    return Suspects(traced, summaries, runs, launches.summaries(observation.snapshots, traced, runs))


def choose(
    observation: Observation,
    found: Suspects,
    confirmation: Confirmation,
    jobs: Sequence[Job],
    stored: Mapping[Subject, Target],
    rules: Rules,
) -> Subjects:
    """`jobs` is the whole listing, with uids, and `stored` has the targets of unfinished stored surveys."""
    gone = _runs_that_are_over(found, confirmation, stored)
    wholly_gone = {run for run, target in gone.items() if target.latest == math.inf}
    judged = _Launches(observation, found, jobs, rules)
    for summary in found.launches:
        if summary.runs <= wholly_gone:
            judged.add(summary)
    strays = {host: list(_strays(observation, found.traced, host, judged.doubts, rules)) for host in observation.hosts}
    uids = {entry.uid for entries in strays.values() for entry in entries}
    if judged.links or uids:
        observation = observation.with_links(judged.links).with_remembered(strays)
    stray_targets = {Strays(uid): Target(Strays(uid), "", uid) for uid in uids}
    return Subjects(observation, dict([*gone.items(), *judged.targets.items(), *stray_targets.items()]), judged.doubts)


def _runs_that_are_over(
    found: Suspects, confirmation: Confirmation, stored: Mapping[Subject, Target]
) -> dict[Run, Target]:
    gone = {}
    for run in confirmation.runs:
        job = confirmation.listing.find(run)
        if target := targets.leftovers(run, job, found.summaries[run], confirmation.listed_at):
            gone[run] = target if job else targets.recalled(target, stored.get(run), None)
    return gone


class _Launches:
    """Sorts launches into targets, doubts, and those that turn out to have a launcher."""

    def __init__(self, observation: Observation, found: Suspects, jobs: Sequence[Job], rules: Rules) -> None:
        self.snapshots, self.found, self.rules = observation.snapshots, found, rules
        self.locator = launches.Locator(observation.snapshots)
        self.jobs_by_host = _live_jobs_by_host(jobs)
        self.targets: dict[Subject, Target] = {}
        self.links: dict[str, tuple[LinkEvidence, ...]] = {}
        self.doubts: dict[str, dict[Identity, Doubt]] = {}

    def add(self, summary: LaunchSummary) -> None:
        host = self.locator.find(summary.launch) or ""
        launcher = launches.launcher_of(summary, self.snapshots.get(host), self._job_starts(host, summary.uid))
        if launcher is Launcher.ALIVE:
            self._follow_launcher(summary, host)
        elif launcher is Launcher.UNKNOWN:
            self._doubt(summary, launcher)
            if not (summary.is_firm or summary.launch.lasting):  # a login there may have a dead job's variables
                self.links[summary.link] = (LinkEvidence(protection=Protection.LAUNCHER_UNKNOWN),)
        elif summary.launch.lasting:
            return  # such a daemon never has a launcher, so it is its job's or else a stray
        elif launcher is Launcher.GONE_FROM_LIVE_JOB:
            self._doubt(summary, launcher)
        elif self.rules.is_ordinary(summary.uid):
            subject = MpiLaunch(summary.link)
            self.targets[subject] = Target(subject, summary.label(host), summary.uid)
            # The port may soon be another launch's, so only the processes that we saw are meant.
            evidence = Evidence(subject, Kind.LAUNCHER_GONE, False)
            self.links[summary.link] = (LinkEvidence((evidence,), until=summary.youngest),)

    def _job_starts(self, host: str, uid: int) -> Iterator[float]:
        """When the user's live jobs on a host began. Those of a scheduler that we did not ask count too."""
        for job in self.jobs_by_host.get(short(host), ()):
            if job.uid in (uid, None):
                yield min(job.started or 0, self.found.summaries.get(job.run, RunSummary()).supervised_since)
        snapshot = self.snapshots[host]
        for process in snapshot.processes:
            if process.uid == uid and self.found.traced.processes[host][process.pid].tracked_by:
                yield snapshot.born(process)

    def _follow_launcher(self, summary: LaunchSummary, host: str) -> None:
        """A launcher that has lost its children shows no link, but its launch is still its own job's."""
        if launcher := launches.certain_launcher(summary, self.snapshots[host]):
            found = self.found.traced.processes[host][launcher.pid]
            evidence = tuple(each.passed_on(Kind.LAUNCH, host, launcher.pid) for each in found.evidence)
            since = self.snapshots[host].born(launcher) - 1
            self.links[summary.link] = (LinkEvidence(evidence, found.protected_because, since, summary.youngest),)

    def _doubt(self, summary: LaunchSummary, launcher: Launcher) -> None:
        for host, process in summary.processes:
            if not self.found.traced.processes[host][process.pid].evidence:
                self.doubts.setdefault(host, {})[process.identity] = Doubt(launcher.value, MpiLaunch(summary.link))


def _live_jobs_by_host(jobs: Iterable[Job]) -> dict[str, list[Job]]:
    """By each host's short name."""
    found: dict[str, list[Job]] = {}
    for job in jobs:
        if job.alive:
            for host in filter(None, (*job.hosts, job.session)):
                found.setdefault(short(host), []).append(job)
    return found


def _strays(
    observation: Observation, traced: Trace, host: str, doubts: Mapping[str, Mapping[Identity, Doubt]], rules: Rules
) -> Iterator[RememberedProcess]:
    """A host's strays, as evidence: a stray mpirun then brings its ranks with it."""
    snapshot = observation.snapshots[host]
    doubted = {pid for pid, _ in doubts.get(host, ())}
    for process in snapshot.processes:
        found = traced.processes[host][process.pid]
        if found.evidence or found.in_launch or not doubted.isdisjoint((process.pid, process.ppid, process.sid)):
            continue
        if may_be_judged(process) and is_stray(process, found, snapshot, rules):
            yield _as_stray(process, snapshot)


def _as_stray(process: Process, snapshot: Snapshot) -> RememberedProcess:
    evidence = Evidence(Strays(process.uid), Kind.UNACCOUNTED, False)
    return RememberedProcess(process.pid, process.start, process.uid, evidence, snapshot.boot_id, until=-math.inf)
