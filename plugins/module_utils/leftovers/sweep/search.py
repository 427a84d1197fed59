# SPDX-License-Identifier: GPL-3.0-or-later
"""What a sweep sees: its hosts' processes, then the scheduler's listing, then launchers. It changes nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...decide.mpi.base import Launch
from ...decide.runs import Run
from ...decide.snapshot import Snapshot
from ...decide.verdicts import Case
from ...errors import JobwardenError, SchedulerError, UsageError
from ...hostlist import Names, fold
from ...schedulers.base import Job, Scheduler, Selector
from .. import launches
from ..cleanup.queue import with_uids
from ..observe import Inquiry
from ..targets import Rows, Sighting
from . import suspects


class Canvass:
    def __init__(self, scheduler: Scheduler, inquiry: Inquiry, rules: Case, readable: Sequence[str]) -> None:
        self.scheduler, self.inquiry, self.rules, self.readable = scheduler, inquiry, rules, readable
        self.head, self.fleet = scheduler.head, inquiry.fleet
        self.hosts: list[str] = []  # those that we sweep; others may be read
        self.foreign: list[str] = []
        self.excluded: list[str] = []
        self.jobs: list[Job] = []

    def observe(self, hosts: Sequence[str] | None, owner: str | None) -> None:
        inquiry = self.inquiry
        self.uids = {self.head.uid(owner)} if owner else None
        if not self.scheduler.sees_every_job():
            raise SchedulerError(f"{self.scheduler.name} hides other users' jobs from {self.head.facts.who}")
        self._choose_hosts(hosts)
        self.records = [r for r in inquiry.recall(None) if not r.finished and r.uids <= (self.uids or r.uids)]
        inquiry.adopt(self.records)

        inquiry.survey(self.hosts, self.uids, with_site=True)
        self._drop_foreign_hosts()
        self.listed_at = self.head.now()
        self.jobs = self.scheduler.jobs()
        self._trace()
        self.unlisted = {run for run in self.over if not self.rows.find(run)}
        if self._read_launchers():
            self._trace()

    def _choose_hosts(self, named: Sequence[str] | None) -> None:
        """Hosts go by the scheduler's names. One that it does not have belongs to another cluster, or to none."""
        self.all_hosts = self.scheduler.hosts()
        names = Names(self.all_hosts)
        for host in self.all_hosts if named is None else named:
            matches = names.matches(host) or names.matches(self.fleet.address(host))
            (self.hosts if len(matches) == 1 else self.foreign).append(matches[0] if len(matches) == 1 else host)
        self.excluded = [host for host in dict.fromkeys(self.hosts) if not self.fleet.may_signal(host)]
        self.hosts = [host for host in dict.fromkeys(self.hosts) if self.fleet.may_signal(host)]
        if not self.hosts:
            others = f" ({fold(self.foreign)} are not among them)" if self.foreign else ""
            raise JobwardenError(f"none of {self.scheduler.name}'s hosts matched{others}")

    def _drop_foreign_hosts(self) -> None:
        for host, snapshot in list(self.inquiry.snapshots.items()):
            if self._is_foreign(snapshot):
                del self.inquiry.snapshots[host]
                self.hosts.remove(host)
                self.foreign.append(host)
        if not self.hosts:
            raise JobwardenError(f"{fold(self.foreign)} belong to another cluster")

    def _is_foreign(self, snapshot: Snapshot) -> bool:
        name = self.scheduler.name
        own = snapshot.site.clusters.get(name) if snapshot.site else None
        kept = [process.traits.supervises for process in snapshot.processes if process.traits.supervises]
        runs_others_jobs = any(run.scheduler == name and run.cluster for run in kept)
        return runs_others_jobs or (own is not None and own not in map(str.lower, self.inquiry.clusters[name]))

    def _trace(self) -> None:
        self.inquiry.trace()
        self.rows = Rows(self.jobs)
        self.seen = self.inquiry.sightings(self.rules)
        self.over = suspects.over(self.seen, self.rows)
        self.traces = suspects.unclaimed_launches(self.inquiry, self.over)

    def _read_launchers(self) -> bool:
        """Look at each launcher's host that does not show it, again and with its ports, in our slice or not."""
        locator = launches.Locator(self.inquiry.snapshots)
        hosts, elsewhere = set(), []
        for trace in self.traces:
            host = locator.find(trace.launch)
            if host is None:
                elsewhere.append(trace.launch)
            elif not launches.shows_launcher(trace, self.inquiry.snapshots[host]):
                hosts.add(host)
        hosts.update(self._named_by(elsewhere))
        # Only the new run's supervisor can say since when a requeued job's processes are alive.
        requeued = [job for run in self.over if (job := self.rows.find(run)) and job.alive and job.hosts]
        hosts.update({job.hosts[0] for job in requeued} - self.inquiry.snapshots.keys())
        hosts.difference_update(self.foreign)
        self.inquiry.survey(sorted(hosts), self.uids, with_site=True, with_ports=True)
        return bool(hosts)

    def _named_by(self, elsewhere: Sequence[Launch]) -> Iterator[str]:
        """A process names its launcher's host, so we go only where the scheduler or the inventory would send us."""
        numeric = {text for launch in elsewhere if launches.addresses(launch) for text in launch.hosts.split(",")}
        resolved = self.head.call("host_names", addresses=sorted(numeric)) if numeric else {}
        directories = [Names(some) for some in (self.all_hosts, [self.head.facts.hostname], self.readable)]
        for spelling in {launch.hosts for launch in elsewhere}.union(*resolved.values()):
            yield from next(filter(None, (names.matches(spelling) for names in directories)), ())

    def confirm(self) -> tuple[Rows, float, list[Run]]:
        """Ask again, by id, about every run that seems to be over. A listing can hide a job; a question cannot."""
        selectors: dict[Run, Selector] = {}
        for run in self.over:
            try:
                selectors[run] = self.scheduler.parse_id(run.job)
            except UsageError:  # no id that we could ask about, so not known to be gone
                continue
        listed_at = self.head.now()
        rows = Rows(with_uids(self.scheduler.jobs(list(set(selectors.values()))), self.head) if selectors else [])
        for run in self.unlisted:
            job = rows.find(run)
            if not job or not job.alive or job.restarts:
                continue
            # Submission times are in whole seconds. A supervisor's age is finer.
            if min((job.submitted or 0) + 1, self.seen.get(run, Sighting()).kept_since) < self.listed_at:
                raise SchedulerError(f"{self.scheduler.name} has job {job.id} but left it out of its listing")
        return rows, listed_at, list(selectors)
