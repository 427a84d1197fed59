# SPDX-License-Identifier: GPL-3.0-or-later
"""A cleanup's search: whose the jobs are, which hosts they used, and what those hosts show. It changes nothing."""

from __future__ import annotations

from collections.abc import Sequence

from ...decide.runs import Run
from ...decide.snapshot import Process
from ...errors import JobwardenError, SchedulerError, SetupError
from ...node.stored_surveys import Record
from ...schedulers.base import Job, Scheduler, Selector, State
from ...text import shorten
from ..observe import Inquiry
from ..targets import Rows, earlier_supervisors
from . import salloc
from .options import CleanupOptions
from .queue import Queue
from .selection import Selection

# A listing of running jobs stays good enough to act on for this long.
_FRESH = 2
# Grid Engine's default load_report_time is 40 s.
_EARLIER_RUN_TIME = 60
# For the script of a session to end by itself once its launch has.
_SCRIPT_TIME = 3


class Search:
    def __init__(
        self, order: CleanupOptions, selectors: Sequence[Selector], scheduler: Scheduler, inquiry: Inquiry
    ) -> None:
        self.order, self.scheduler, self.inquiry = order, scheduler, inquiry
        self.head, self.fleet = scheduler.head, inquiry.fleet
        self.owner = self._owner()
        self.queue = Queue(scheduler, selectors or self._owners_jobs())
        self.selections: list[Selection] = []
        self.records: list[Record] = []
        self.searched: list[str] = []  # all of the scheduler's hosts, if some job's own are not known
        self.excluded: set[str] = set()
        self.scripts: dict[str, list[Process]] = {}  # of sessions, by their host

    # Whose jobs, and may the caller touch them?

    def _owner(self) -> int | None:
        """The uid that every job must belong to, if there is one."""
        caller, name = self.head.facts, self.order.owner
        if not name:
            return caller.uid or None
        uid = self.head.uid(name)
        if caller.uid not in (0, uid):
            raise JobwardenError(f"only root can clean {name}'s jobs, and you are {caller.who}")
        return uid

    def _owners_jobs(self) -> list[Selector]:
        assert self.owner is not None
        jobs = self.scheduler.jobs(owner=self.head.users(self.owner)[self.owner])
        unfinished = [
            r for r in self.inquiry.recall(None) if not r.finished and any(t.uid == self.owner for t in r.targets)
        ]
        ids = [*(job.number for job in jobs if job.alive or self.order.leftovers_only), *(r.number for r in unfinished)]
        # An unfinished job's id may be somebody else's by now, and is then none of this cleanup's business.
        selectors = [self.scheduler.parse_id(text) for text in dict.fromkeys(ids)]
        others = {job.number for job in self.scheduler.jobs(selectors) if job.uid != self.owner} if unfinished else ()
        return [selector for selector in selectors if selector.number not in others]

    def _select(self) -> None:
        own: dict[str, list[Record]] = {}
        for record in self.records:
            own.setdefault(record.number, []).extend([record] if record.name else [])
        self.selections = [Selection(s, self.queue.family(s), own.get(s.number, ())) for s in self.queue.selectors]
        for selection in self.selections:
            for uid in selection.uids:
                if None not in (uid, self.owner) and uid != self.owner:
                    assert uid is not None
                    whose = f"job {selection.selector.id} belongs to {self.head.users(uid)[uid]}"
                    raise JobwardenError(f"{whose}, not to {self.order.owner or 'you'}. Nothing was changed.")

    # Observe

    def observe(self) -> None:
        self.queue.refresh()
        self._recall()
        self._select()
        self._survey_until_steady()
        if self.order.unattended and not self.order.dry_run and self._outlast_earlier_runs():
            self.fleet.asked -= self.inquiry.snapshots.keys()
            self._survey_until_steady()
        # Someone else's cleanup may have stored a survey, and deleted the job, since we began.
        self._recall()
        self._select()
        for error in self.fleet.failures.values():
            # Deleting now would lose evidence that is there to be read.
            if isinstance(error, SetupError) and not self.order.leftovers_only:
                raise JobwardenError(f"{error}. Nothing was changed.")
        # A job that is hidden from the caller would pass for one that is over. Users are shown their own.
        unlisted = [each.selector.id for each in self.selections if not each.family]
        if unlisted and self.head.facts.uid == 0 and not self.scheduler.sees_every_job():
            cause = f"job {unlisted[0]} is not listed, but {self.scheduler.name} hides other users' jobs from root"
            raise SchedulerError(f"{cause}. Nothing was changed. Run this as the job's owner.")

    def _recall(self) -> None:
        self.records = self.inquiry.recall([selector.number for selector in self.queue.selectors])
        self.inquiry.adopt(self.records)

    def _survey_until_steady(self) -> None:
        """List again after a survey unless nothing can have changed: a job may start while we look."""
        for _ in range(3):
            steady = all(each.alive and all(job.hosts for job in each.alive) for each in self.selections)
            if not self._survey_new_hosts():
                return
            if steady and not self.order.leftovers_only and self.head.now() - self.queue.listed_at < _FRESH:
                return
            self.queue.refresh()
            self._select()
            if not self._new_hosts():
                return

    def _outlast_earlier_runs(self) -> bool:
        """Grid Engine lists a job as requeued before it ends the earlier run, and no second event will come."""
        rows = Rows(job for each in self.selections for job in each.alive)
        supervisors = {host: earlier_supervisors(snapshot, rows) for host, snapshot in self.inquiry.snapshots.items()}
        self.inquiry.outlast(supervisors, _EARLIER_RUN_TIME)
        return any(supervisors.values())

    def _new_hosts(self) -> list[str]:
        if self.order.hosts is not None:
            self.excluded = {host for host in self.order.hosts if not self.fleet.may_signal(host)}
            # Only the supervisor of a requeued job's new run can confirm when that began.
            witnesses = [job.hosts[0] for each in self.selections for job in each.alive if job.restarts and job.hosts]
            named = [host for host in self.order.hosts if host not in self.excluded]
            named += [host for host in witnesses if self.order.unattended or self.fleet.may_signal(host)]
            return [host for host in dict.fromkeys(named) if host not in self.fleet.asked]
        if not self.searched and not all(each.knows_its_hosts(self.scheduler) for each in self.selections):
            self.searched = self.scheduler.hosts()
        hosts = dict.fromkeys([*(host for each in self.selections for host in each.hosts), *self.searched])
        self.excluded.update(host for host in hosts if not self.fleet.may_signal(host))
        # Only the host of the job script can tie the others' ranks to the job, so it is read even if excluded.
        masters = {job.hosts[0] for each in self.selections for job in each.alive if job.hosts}
        return [
            host for host in hosts if host not in self.fleet.asked and (host in masters or host not in self.excluded)
        ]

    def _survey_new_hosts(self) -> bool:
        hosts = self._new_hosts()
        uids = {self.owner} if self.owner is not None else {u for each in self.selections for u in each.uids or [None]}
        witnesses = self._new_sessions(hosts)
        self.inquiry.survey([*hosts, *witnesses], None if None in uids else {uid or 0 for uid in uids}, with_files=True)
        for error in self.fleet.disown(witnesses):
            self.inquiry.warnings.append(f"{error}. A job's session runs there, so what it started by ssh may remain.")
        for host in witnesses.keys() & self.inquiry.snapshots.keys():
            whole = self.inquiry.snapshots[host]
            self.scripts[host] = salloc.scripts(whole, witnesses[host])
            self.inquiry.snapshots[host] = view = salloc.view(whole, witnesses[host])
            if any(process.pid not in whole.own for process in view.processes):
                self.inquiry.warnings.append(f"A job's session is on {host}. Nothing outside its hosts is ended.")
        return bool(hosts)

    def check_scripts(self) -> None:
        """A session's script that outlives the job's processes may be starting more."""
        hosts = [host for host, some in self.scripts.items() if some and host not in self.fleet.asked]
        gone = self.inquiry.outlast(
            {host: [(p.pid, p.start) for p in self.scripts[host]] for host in hosts}, _SCRIPT_TIME
        )
        self.fleet.disown(hosts)
        for host in (host for host in hosts if not gone.get(host)):
            which = ", ".join(f"pid {p.pid} ({shorten(p.command, 40)})" for p in self.scripts[host][:3])
            cause = f"the job's script on {host} may still be starting processes: {which}"
            self.inquiry.problems.append((None, f"{cause}. Nothing there is ended; end it, and run again."))

    def _new_sessions(self, hosts: Sequence[str]) -> dict[str, set[Run]]:
        found: dict[str, set[Run]] = {}
        known = {*hosts, *self.fleet.asked}
        for each in self.selections if hosts and self.order.hosts is None else ():
            for job in (job for job in each.rows if job.session and job.session not in known):
                found.setdefault(job.session, set()).add(job.run)
        return found

    def follow_late_starters(self, started: frozenset[str]) -> bool:
        """Survey the hosts of jobs that began between our last listing and the delete."""
        late = False
        for index, before in enumerate(self.selections):
            family = {job.run: job for job in before.family}
            # They keep the state that they were deleted in: ending them is our doing.
            now = [job for job in self.queue.family(before.selector) if job.hosts and before.selector.covers(job)]
            fresh = {job.run: job._replace(state=State.RUNNING) for job in now if _is_new(job, family.get(job.run))}
            had_started = any(job.hosts for job in before.alive)
            came_and_went = before.selector.number in started and not had_started and not now
            if came_and_went or not all(self.scheduler.lists_every_host(job) for job in now if job.run in fresh):
                self.searched = self.searched or self.scheduler.hosts()
                late = True
            self.selections[index] = before._replace(family=list({**family, **fresh}.values()))
            late |= bool(fresh)
        if late:
            self.fleet.asked -= self.inquiry.snapshots.keys()  # look again where we looked before it started
            self.inquiry.hint(self.inquiry.links)
            self._survey_new_hosts()
        return late


def _is_new(job: Job, before: Job | None) -> bool:
    return before is None or not set(job.hosts) <= set(before.hosts)
