# SPDX-License-Identifier: GPL-3.0-or-later
"""What a sweep observes: its hosts' processes, then the scheduler's listing, then launchers. It changes nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...decide.mpi.base import Launch
from ...decide.observation import Observation
from ...decide.rules import Rules
from ...decide.runs import Run
from ...decide.snapshot import Snapshot
from ...decide.stored_survey import StoredSurvey
from ...decide.tracing import trace
from ...errors import JobwardenError, SchedulerError, UsageError
from ...hostlist import Names, fold
from ...schedulers.base import Scheduler, Selector
from .. import launches
from ..explain import Explainer
from ..observe import Observer, with_evidence_of
from ..targets import Listing, RunSummary, on_machines, with_uids
from . import subjects
from .options import SweepOptions
from .subjects import Confirmation, Suspects


class Search:
    def __init__(self, options: SweepOptions, scheduler: Scheduler, observer: Observer, rules: Rules) -> None:
        self.options, self.scheduler, self.observer, self.rules = options, scheduler, observer, rules
        self.head, self.fleet = scheduler.head, observer.fleet
        self.uids = {self.head.uid(options.owner)} if options.owner else None
        self.hosts: list[str] = []  # those that we sweep; others may be read
        self.unknown: list[str] = []  # the scheduler has no such hosts
        self.of_another_cluster: list[str] = []  # it has these, but they say otherwise
        self.excluded: list[str] = []
        self.surveys: list[StoredSurvey] = []
        self.observation = Observation()
        self.listing, self.listed_at = Listing(), 0.0
        self.explainer = Explainer(scheduler, observer, options.login_hosts)
        self.explainer.reads_sources = True

    @property
    def foreign(self) -> list[str]:
        """The hosts that are left alone, since they are not this cluster's."""
        return [*self.unknown, *self.of_another_cluster]

    def observe(self, may_wait: bool = True) -> tuple[Suspects, Confirmation]:
        """Survey first and list afterwards, so that a job which starts in between is known."""
        if not self.scheduler.sees_every_job():
            raise SchedulerError(f"{self.scheduler.name} hides other users' jobs from {self.head.facts.who}")
        self.hosts, self.excluded, self.unknown = self.fleet.select(self.options.hosts)
        if not (self.hosts or self.options.sliced):
            others = f" ({fold(self.foreign)} are not among them)" if self.foreign else ""
            raise JobwardenError(f"none of {self.scheduler.name}'s hosts matched{others}")
        self._recall()
        self.observation = self.observer.survey(self.observation, self.hosts, self.uids, with_site=True)
        self._drop_foreign_hosts()
        self.listed_at = self.head.now()
        self.listing = Listing(on_machines(self.scheduler.jobs(), self.fleet))
        self.explainer.listing = self.listing.jobs, self.listed_at
        self.rules = self.rules._replace(people=self.observer.people(self.observation))

        found = self._suspects()
        if may_wait and self.explainer.job_history.wait_for_accounts(self.explainer.undated):
            found = self._suspects()
        unlisted = [run for run in found.runs if not self.listing.find(run)]
        if hosts := self._hosts_to_read(found):
            self._read(hosts)
            found = self._suspects()
        confirmation = self._confirm(found.runs)
        for run in unlisted:
            self._refuse_partial_listing(run, confirmation.listing, found.summaries.get(run, RunSummary()))
        return found, confirmation

    def _recall(self) -> None:
        unfinished = [survey for survey in self.observer.stored_surveys(None) if not survey.finished]
        self.surveys = [survey for survey in unfinished if self.uids is None or survey.uids <= self.uids]
        self.observation = with_evidence_of(self.observation, self.surveys)

    def _drop_foreign_hosts(self) -> None:
        snapshots = self.observation.snapshots
        foreign = {host for host, snapshot in snapshots.items() if self._is_foreign(snapshot)}
        if foreign:
            self.of_another_cluster += foreign
            self.hosts = [host for host in self.hosts if host not in foreign]
            ours = {host: snapshot for host, snapshot in snapshots.items() if host not in foreign}
            self.observation = self.observation._replace(snapshots=ours)
            if not self.hosts:
                raise JobwardenError(f"{fold(self.foreign)} belong to another cluster")

    def _is_foreign(self, snapshot: Snapshot) -> bool:
        name = self.scheduler.name
        configured = snapshot.site.clusters.get(name) if snapshot.site else None
        if configured is not None and configured not in map(str.lower, self.observer.clusters[name]):
            return True
        supervised = filter(None, (process.traits.supervises for process in snapshot.processes))
        return any(run.scheduler == name and run.cluster for run in supervised)

    def _suspects(self) -> Suspects:
        observation = self.observation._replace(attributions={})
        self.observation, traced = self.explainer.explain(observation, trace(observation), self.uids)
        return subjects.suspects(self.observation, traced, self.scheduler.name, self.listing, self.rules)

    def _read(self, hosts: Sequence[str]) -> None:
        """Survey hosts again, or for the first time if they are outside this sweep. Those get no verdicts."""
        observation = self.observer.survey(self.observation, hosts, self.uids, with_site=True, with_ports=True)
        self.observation = observation._replace(witnesses=frozenset(observation.snapshots.keys() - set(self.hosts)))

    def _hosts_to_read(self, found: Suspects) -> list[str]:
        """Each launcher's host that does not show it, and each host that can date a requeued job's new run."""
        snapshots = self.observation.snapshots
        locator = launches.Locator(snapshots)
        hosts, elsewhere = set(), []
        for summary in found.launches:
            host = locator.find(summary.launch)
            if host is None:
                elsewhere.append(summary.launch)
            elif not launches.shows_launcher(summary, snapshots[host]):
                hosts.add(host)
        hosts.update(self._hosts_named_by(elsewhere))
        for job in filter(None, map(self.listing.find, found.runs)):
            if job.alive and job.hosts:
                hosts.update(set(self.fleet.machines(job.hosts[:1])) - snapshots.keys())
        return sorted(hosts.difference(self.foreign))

    def _hosts_named_by(self, elsewhere: Sequence[Launch]) -> Iterator[str]:
        """A process names its launcher's host, so we go only where the scheduler or the inventory would send us."""
        if not elsewhere:
            return
        numeric = {text for launch in elsewhere if launches.addresses(launch) for text in launch.hosts.split(",")}
        resolved = self.head.call("host_names", addresses=sorted(numeric)) if numeric else {}
        spellings = {launch.hosts for launch in elsewhere}.union(numeric, *resolved.values())
        selected = self.fleet.select(spellings)
        yield from [*selected.hosts, *selected.excluded]
        head, others = Names([self.head.facts.hostname]), Names(self.options.readable)
        for spelling in selected.foreign:
            yield from head.matches(spelling) or others.matches(spelling)

    def _confirm(self, runs: Sequence[Run]) -> Confirmation:
        """Ask again, by id, about every run that seems to be over. A listing can hide a job; a question cannot."""
        selectors: dict[Run, Selector] = {}
        for run in runs:
            try:
                selectors[run] = self.scheduler.selector_for(run)
            except UsageError:  # no id that we could ask about, so not known to be gone
                continue
        listed_at = self.head.now()
        jobs = self.scheduler.jobs(list(set(selectors.values()))) if selectors else []
        return Confirmation(list(selectors), Listing(with_uids(jobs, self.head)), listed_at)

    def _refuse_partial_listing(self, run: Run, by_id: Listing, summary: RunSummary) -> None:
        job = by_id.find(run)
        if job is None or not job.alive or job.restarts:
            return
        # Submission times are in whole seconds. A supervisor's age is finer.
        if min((job.submitted or 0) + 1, summary.supervised_since) < self.listed_at:
            raise SchedulerError(f"{self.scheduler.name} has job {job.id} but left it out of its listing")
