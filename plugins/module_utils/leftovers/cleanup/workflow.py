# SPDX-License-Identifier: GPL-3.0-or-later
"""Delete jobs and end what they left: survey, store the survey, delete, reap, verify."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import Any

from ...decide.evidence import HOOK
from ...decide.verdicts import MEMBER, Case, Finding, Target
from ...errors import HostError, JobwardenError, SchedulerError
from ...hostlist import fold
from ...hosts.fleet import Fleet
from ...hosts.transports.sessions import is_this_host
from ...schedulers.base import Job, Scheduler, Selector
from ...text import shorten
from .. import brakes
from ..observe import Inquiry, has_members
from ..report import problems as problems_of
from . import report
from .options import CleanupOptions
from .search import Search
from .selection import Selection, sightings_for


def clean(order: CleanupOptions, scheduler: Scheduler, fleet: Fleet) -> dict[str, Any]:
    """Errors before anything has changed are raised. Later ones are in the result, beside what was done."""
    order.check()
    selectors = list(dict.fromkeys(map(scheduler.parse_id, order.jobs or ())))
    return _Cleanup(order, selectors, scheduler, fleet).run()


class _Cleanup:
    def __init__(
        self, order: CleanupOptions, selectors: Sequence[Selector], scheduler: Scheduler, fleet: Fleet
    ) -> None:
        self.scheduler, self.fleet, self.head = scheduler, fleet, scheduler.head
        self.inquiry = Inquiry(scheduler, fleet)
        exemptions = brakes.exemptions(self.head) if order.unattended else None
        self.case = Case({}, self.head.facts.settings["min_uid"], exemptions)
        # With a restraint it was to act, but may only report.
        self.restraint = brakes.restraint(scheduler) if order.unattended else ""
        self.inquiry.warnings += [self.restraint] if self.restraint else []
        self.order = order._replace(dry_run=order.dry_run or bool(self.restraint))
        self.search = Search(self.order, selectors, scheduler, self.inquiry)
        self.queue = self.search.queue
        self.targets: list[list[Target]] = []  # for each selection
        self.findings: dict[str, list[Finding]] = {}
        self.stored: list[str] = []

    @property
    def selections(self) -> list[Selection]:
        return self.search.selections

    def run(self) -> dict[str, Any]:
        order, inquiry = self.order, self.inquiry
        self.search.observe()
        over = {each.selector.number for each in self.selections if not (order.leftovers_only and each.alive)}
        inquiry.adopt_files(record for record in self.search.records if record.number in over)
        self._decide()
        doomed = [] if order.leftovers_only else [each for each in self.selections if each.alive]
        notice = self.scheduler.notice([job for each in doomed for job in each.alive if job.hosts]) if doomed else 0
        self._refuse_own_job()
        if not order.dry_run:
            self._store(notice)
            try:
                self._act(doomed, notice)
            except (SchedulerError, HostError) as error:
                inquiry.problems.append((None, str(error)))
        return self._result()

    # Decide

    def _decide(self) -> None:
        inquiry = self.inquiry
        inquiry.trace()
        self.seen = inquiry.sightings(self.case)
        deleting = not self.order.leftovers_only
        self.targets = [
            each.targets(related, deleting, self.search.owner, self.queue.listed_at)
            for each, related in zip(self.selections, sightings_for(self.selections, self.seen))
        ]
        traceless = any(not (some or each.rows) for each, some in zip(self.selections, self.targets))
        by_run = {target.run: target for some in self.targets for target in some}
        self.case = self.case._replace(targets=by_run, traceless=traceless)
        self.findings = inquiry.judge(self.case, [host for host in inquiry.snapshots if host in self.fleet.asked])
        if not (self.fleet.failures or self.search.excluded) and (far_ends := inquiry.far_ends(self.case)):
            addresses = shorten(", ".join(far_ends), 200)
            inquiry.warnings.append(f"The job had ssh connections to {addresses}. Nothing outside its hosts is ended.")
        unselected = {run: seen for run, seen in self.seen.items() if run not in self.case.targets}
        pairs = list(zip(self.selections, sightings_for(self.selections, unselected)))
        self.kept = {run for each, related in pairs for run in related if each.selector.names(run) and not each.family}
        self.starting = {
            run
            for each, related in pairs
            for run, seen in related.items()
            if each.is_starting(run, seen, inquiry.snapshots)
        }
        self.doubtful = {run for each, related in pairs for run, seen in related.items() if each.may_have_been(seen)}
        if self.doubtful:  # one that is alive is certainly not the task, which is over
            listed = self.scheduler.jobs([self.scheduler.parse_id(run.job) for run in self.doubtful])
            self.doubtful -= {job.run for job in listed}

    def _refuse_own_job(self) -> None:
        """The scheduler would end us with the job, before we had ended anything."""
        for host in filter(is_this_host, self.findings):
            for standing in (self.inquiry.standings[host][pid] for pid in self.inquiry.snapshots[host].own):
                tracked = standing.claims if standing.anchor and standing.shelter != HOOK else ()
                targets = (self.case.targets.get(claim.run) for claim in tracked)
                for target in (target for target in targets if target and target.deleted):
                    cause = f"jobwarden is running inside job {target.label}, and deleting that would end it"
                    raise JobwardenError(f"{cause}. Nothing was changed. Run it from outside the job.")

    def _hosts_with_work(self) -> list[str]:
        own = {host for each, some in zip(self.selections, self.targets) if some for host in each.hosts}
        return [
            host
            for host, findings in self.findings.items()
            if has_members(findings)
            or self.inquiry.files.get(host)
            or (host in own and any(target.deleted for target in self.case.targets.values()))
            or (self.inquiry.snapshots[host].vanished and self.case.targets)
        ]

    # Act

    def _store(self, notice: float) -> None:
        records = []
        for selection, some in zip(self.selections, self.targets):
            hosts = (
                selection.hosts
                if selection.knows_its_hosts(self.scheduler)
                else self.search.searched or selection.hosts
            )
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
            if self.search.follow_late_starters(started):
                self._decide()
                notice = self.scheduler.notice([job for each in self.selections for job in each.alive if job.hosts])
                self._store(notice)
            self._honour_notice(deleted_at + notice)
        self.inquiry.reap(self.case, self._hosts_with_work(), self.order.grace)
        if any(target.latest == math.inf for target in self.case.targets.values()):
            self.search.check_scripts()
        verified = not self._problems()
        if verified:
            self._finish_records()
        if doomed:
            self.queue.settle(self.order.wait, self.order.force and verified)

    def _honour_notice(self, expiry: float) -> None:
        """Signal nothing, on any host, while a job uses the scheduler's warning to save its work."""
        warned = [job for each in self.selections for job in each.alive if job.notified and job.hosts]
        runs = {job.run for job in warned}
        seconds = min(expiry - time.monotonic(), 86400)
        if seconds <= 0 or not warned:
            return
        tracked = {}
        for host, findings in self.findings.items():
            standings = self.inquiry.standings[host]
            tracked[host] = [
                (process.pid, process.start)
                for process, verdict, _, run in findings
                if verdict == MEMBER and run in runs and standings[process.pid].anchor
            ]
        self.inquiry.outlast(tracked, seconds)
        # Where we cannot look, only the scheduler can say that the job is over.
        unseen = {host for job in warned for host in job.hosts} - (self.findings.keys() - self.fleet.failures.keys())
        if unseen:
            self.queue.wait(expiry - time.monotonic())

    def _finish_records(self) -> None:
        done = [
            record.name
            for record in self.search.records
            if record.name and not record.finished and self.order.hosts is None
            if all(target.run in self.case.targets for target in record.targets)
            if self.inquiry.snapshots.keys() >= set(record.hosts)
        ]
        if done or self.stored:
            self.head.call("store", records=[], finish=done + self.stored)

    # Report

    def _problems(self) -> list[tuple[str | None, str]]:
        problems = problems_of(self.inquiry)
        if self.search.excluded:
            hosts = fold(self.search.excluded)
            problems.append((None, f"the limit leaves out {hosts}, where processes may remain. Run again without it."))
        for run, seen in self.seen.items():
            target = self.case.targets.get(run)
            if target and target.uid is None and seen.uids:
                users = ", ".join(sorted(self.head.users(*seen.uids).values()))
                cause = f"job {target.label} is gone and processes of several users name it ({users})"
                problems.append((None, f"{cause}, so none was ended. Say whose it was with owner."))
            elif run in self.starting:
                cause = f"job {run} was requeued, and nothing shows yet when its new run began"
                problems.append((None, f"{cause}, so what the earlier one left was not ended. Run again."))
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
                job["deleted"] = not all(row.is_leaving for row in selection.alive)
        problems += [(None, message) for message in self.queue.complaints(jobs)]
        result = report.cleanup(inquiry, self.case, jobs, problems, self.search.excluded, self.order.dry_run)
        return {**result, "changed": result["changed"] and not self.restraint}
