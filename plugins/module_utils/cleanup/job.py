# SPDX-License-Identifier: GPL-3.0-or-later
"""Delete jobs and end what they left: survey, store the survey, delete, reap, verify."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..errors import HostError, JobwardenError, SchedulerError, SetupError, UsageError
from ..fleet import Fleet
from ..hostlist import fold
from ..schedulers.base import Job, Scheduler, Selector, State
from ..text import shorten
from . import policy, report
from .inquiry import Inquiry, has_members
from .queue import Queue
from .records import Record
from .selection import Selection, sightings_for
from .targets import Rows, earlier_keepers
from .verdicts import MEMBER, Case, Finding, Target

GRACE = 5
WAIT_TIMEOUT = 120
# A listing of running jobs stays good enough to act on for this long.
_FRESH = 2
# Grid Engine's default load_report_time is 40 s.
_EARLIER_RUN_TIME = 60


class Order(NamedTuple):
    jobs: Sequence[str] | None  # None for all of the owner's
    owner: str | None = None
    leftovers_only: bool = False
    dry_run: bool = False
    force: bool = False
    wait: float = 0  # seconds to wait for the jobs to leave the queue
    grace: float = GRACE
    hosts: Sequence[str] | None = None  # look here, wherever the job ran, and where a requeued job now runs
    unattended: bool = False  # no person asked, so the site's brakes apply


def clean(order: Order, scheduler: Scheduler, fleet: Fleet) -> dict[str, Any]:
    """Errors before anything has changed are raised. Later ones are in the result, beside what was done."""
    if order.force and order.leftovers_only:
        raise UsageError("force removes the job from the queue, which a cleanup of leftovers only never does")
    if min(order.grace, order.wait) < 0:
        raise UsageError("the grace and the wait cannot be negative")
    if order.jobs is not None and not order.jobs:
        raise UsageError("the job id is empty")
    if order.hosts is not None and not order.leftovers_only:
        raise UsageError("a deleted job is cleaned on all of its hosts; hosts can be named only for leftovers")
    if order.jobs is None and not order.owner:
        raise UsageError("name a job, or an owner to clean all of that user's jobs")
    if order.unattended and not order.leftovers_only:
        raise UsageError("only a person may delete a job, so an unattended cleanup must be of leftovers only")
    selectors = list(dict.fromkeys(map(scheduler.parse_id, order.jobs or ())))
    return _Cleanup(order, scheduler, fleet).run(selectors)


class _Cleanup:
    def __init__(self, order: Order, scheduler: Scheduler, fleet: Fleet) -> None:
        self.order, self.scheduler, self.fleet = order, scheduler, fleet
        self.head = scheduler.head
        self.owner = self._owner()
        self.inquiry = Inquiry(scheduler, fleet)
        self.case = Case({}, self.head.facts.settings["min_uid"])
        self.selections: list[Selection] = []
        self.targets: list[list[Target]] = []  # for each selection
        self.findings: dict[str, list[Finding]] = {}
        self.searched: list[str] = []  # all of the scheduler's hosts, if some job's own are not known
        self.excluded: set[str] = set()
        self.records: list[Record] = []
        self.stored: list[str] = []
        self.restrained = False  # it was to act, but may only report

    def run(self, selectors: list[Selector]) -> dict[str, Any]:
        if self.order.unattended:
            self.case = self.case._replace(exemptions=policy.exemptions(self.head))
            if restraint := policy.restraint(self.scheduler):
                self.inquiry.warnings.append(restraint)
                self.order, self.restrained = self.order._replace(dry_run=True), True
        order, inquiry = self.order, self.inquiry
        self.queue = Queue(self.scheduler, selectors or self._owners_jobs())
        self._observe()
        for error in self.fleet.failures.values():
            if isinstance(error, SetupError):  # deleting now would lose evidence that is there to be read
                raise JobwardenError(f"{error}. Nothing was changed.")
        over = {each.selector.number for each in self.selections if not (order.leftovers_only and each.alive)}
        inquiry.adopt_files(record for record in self.records if record.number in over)
        self._decide()
        doomed = [] if order.leftovers_only else [each for each in self.selections if each.alive]
        notice = self.scheduler.notice([job for each in doomed for job in each.alive if job.hosts]) if doomed else 0
        if not order.dry_run:
            self._store(notice)
            try:
                self._act(doomed, notice)
            except (SchedulerError, HostError) as error:
                inquiry.problems.append((None, str(error)))
        return self._result()

    # Whose jobs, and may the caller touch them?

    def _owner(self) -> int | None:
        """The uid that every job must belong to, if there is one."""
        caller, name = self.head.facts, self.order.owner
        if not name:
            return caller.uid or None
        uid = self.head.uids(name)[name]
        if uid is None:
            raise UsageError(f"there is no user {name!r} on {caller.hostname}")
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

    def _observe(self) -> None:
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
        requests = {
            host: {"operation": "outlast", "processes": keepers, "seconds": _EARLIER_RUN_TIME}
            for host, snapshot in self.inquiry.snapshots.items()
            if (keepers := earlier_keepers(snapshot, rows))
        }
        if requests:
            self.fleet.ask(requests, working=_EARLIER_RUN_TIME)
        return bool(requests)

    def _new_hosts(self) -> list[str]:
        if self.order.hosts is not None:
            self.excluded = {host for host in self.order.hosts if not self.fleet.may_signal(host)}
            # Only the keeper of a requeued job's new run can confirm when that began.
            witnesses = [job.hosts[0] for each in self.selections for job in each.alive if job.restarts and job.hosts]
            named = dict.fromkeys([*self.order.hosts, *witnesses])
            return [host for host in named if host not in self.fleet.asked and self.fleet.may_signal(host)]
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
        self.inquiry.survey(hosts, None if None in uids else {uid or 0 for uid in uids}, with_files=True)
        return bool(hosts)

    # Decide

    def _decide(self) -> None:
        inquiry = self.inquiry
        inquiry.trace()
        self.seen = inquiry.sightings(self.case)
        deleting = not self.order.leftovers_only
        self.targets = [
            each.targets(related, deleting, self.owner, self.queue.listed_at)
            for each, related in zip(self.selections, sightings_for(self.selections, self.seen))
        ]
        traceless = any(not (some or each.rows) for each, some in zip(self.selections, self.targets))
        by_run = {target.run: target for some in self.targets for target in some}
        self.case = self.case._replace(targets=by_run, traceless=traceless)
        self.findings = inquiry.judge(self.case)
        if not (self.fleet.failures or self.excluded) and (far_ends := inquiry.far_ends(self.case)):
            addresses = shorten(", ".join(far_ends), 200)
            inquiry.warnings.append(f"The job had ssh connections to {addresses}. Nothing outside its hosts is ended.")
        unselected = {run: seen for run, seen in self.seen.items() if run not in self.case.targets}
        pairs = list(zip(self.selections, sightings_for(self.selections, unselected)))
        self.kept = {run for each, related in pairs for run in related if each.selector.names(run) and not each.family}
        self.doubtful = {run for each, related in pairs for run, seen in related.items() if each.may_have_been(seen)}
        if self.doubtful:  # one that is alive is certainly not the task, which is over
            listed = self.scheduler.jobs([self.scheduler.parse_id(run.job) for run in self.doubtful])
            self.doubtful -= {job.run for job in listed}

    def _hosts_with_work(self) -> list[str]:
        own = {host for each, some in zip(self.selections, self.targets) if some for host in each.hosts}
        return [
            host
            for host, snapshot in self.inquiry.snapshots.items()
            if has_members(self.findings[host])
            or self.inquiry.files.get(host)
            or (host in own and any(target.deleted for target in self.case.targets.values()))
            or (snapshot.vanished and self.case.targets)
        ]

    # Act

    def _store(self, notice: float) -> None:
        records = []
        for selection, some in zip(self.selections, self.targets):
            hosts = selection.hosts if selection.knows_its_hosts(self.scheduler) else self.searched or selection.hosts
            runs = {target.run for target in some}
            found = any(f.verdict == MEMBER and f.run in runs for host in hosts for f in self.findings.get(host, ()))
            if self.order.hosts is None and (found or (hosts and any(target.deleted for target in some))):
                selector = selection.selector
                records.append(self.inquiry.record(selector.id, selector.number, some, hosts, min(notice, 86400)))
        if records:
            self.stored += self.head.call("store", records=[record.encode() for record in records])

    def _act(self, doomed: Sequence[Selection], notice: float) -> None:
        if doomed:
            started = self.queue.delete([each.selector for each in doomed])
            deleted_at = time.monotonic()
            if self._follow_late_starters(started):
                notice = self.scheduler.notice([job for each in self.selections for job in each.alive if job.hosts])
                self._store(notice)
            self._honour_notice(deleted_at + notice)
        self.inquiry.reap(self.case, self._hosts_with_work(), self.order.grace)
        verified = not self._problems()
        if verified:
            self._finish_records()
        if doomed:
            self.queue.settle(self.order.wait, self.order.force and verified)

    def _follow_late_starters(self, started: frozenset[str]) -> bool:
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
            self._decide()
        return late

    def _honour_notice(self, expiry: float) -> None:
        """Signal nothing, on any host, while a job uses the scheduler's warning to save its work."""
        warned = [job for each in self.selections for job in each.alive if job.notified and job.hosts]
        runs = {job.run for job in warned}
        seconds = min(expiry - time.monotonic(), 86400)
        if seconds <= 0 or not warned:
            return
        requests = {}
        for host, findings in self.findings.items():
            standings = self.inquiry.standings[host]
            tracked = [
                (process.pid, process.start)
                for process, verdict, _, run in findings
                if verdict == MEMBER and run in runs and standings[process.pid].anchor
            ]
            if tracked:
                requests[host] = {"operation": "outlast", "processes": tracked, "seconds": seconds}
        self.fleet.ask(requests, working=seconds)
        # Where we cannot look, only the scheduler can say that the job is over.
        unseen = {host for job in warned for host in job.hosts} - (self.findings.keys() - self.fleet.failures.keys())
        if unseen:
            self.queue.wait(expiry - time.monotonic())

    def _finish_records(self) -> None:
        done = [
            record.name
            for record in self.records
            if record.name and not record.finished and self.order.hosts is None
            if all(target.run in self.case.targets for target in record.targets)
            if self.inquiry.snapshots.keys() >= set(record.hosts)
        ]
        if done or self.stored:
            self.head.call("store", records=[], finish=done + self.stored)

    # Report

    def _problems(self) -> list[tuple[str | None, str]]:
        problems = report.problems(self.inquiry)
        if self.excluded:
            hosts = fold(self.excluded)
            problems.append((None, f"the limit leaves out {hosts}, where processes may remain. Run again without it."))
        for run, seen in self.seen.items():
            target = self.case.targets.get(run)
            if target and target.uid is None and seen.uids:
                users = ", ".join(sorted(self.head.users(*seen.uids).values()))
                cause = f"job {target.label} is gone and processes of several users name it ({users})"
                problems.append((None, f"{cause}, so none was ended. Say whose it was with owner."))
            elif run in self.kept:
                cause = f"job {run} is not listed, but its shepherd or step daemon is alive"
                problems.append((None, f"{cause}, so it was left alone."))
            elif run in self.doubtful:
                cause = f"job {run} left processes and may have been a task of the array, but Slurm no longer says"
                problems.append((None, f"{cause}. To end them, clean job {run}."))
        return problems

    def _suspects(self, job: Job) -> list[str]:
        """The hosts that seem to keep a deleted job in the queue."""
        silent = [host for host in job.hosts if host in self.fleet.failures]
        return silent or [host for host in job.hosts if job.run in self.inquiry.kept.get(host, ())]

    def _result(self) -> dict[str, Any]:
        inquiry = self.inquiry
        problems = self._problems()
        jobs = [self.queue.describe(each.selector, each.rows, self._suspects) for each in self.selections]
        if self.order.dry_run and not self.order.leftovers_only:
            for job, selection in zip(jobs, self.selections):
                job["deleted"] = any(row.state is not State.ENDING for row in selection.alive)
        problems += [(None, message) for message in self.queue.complaints(jobs)]
        result = report.cleanup(inquiry, self.case, jobs, problems, self.excluded, self.order.dry_run)
        return {**result, "changed": result["changed"] and not self.restrained}


def _is_new(job: Job, before: Job | None) -> bool:
    return before is None or not set(job.hosts) <= set(before.hosts)
