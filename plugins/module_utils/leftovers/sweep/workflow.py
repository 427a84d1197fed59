# SPDX-License-Identifier: GPL-3.0-or-later
"""A sweep: survey first, ask the scheduler afterwards, confirm, and only then end what is proven to be an orphan."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ...decide.runs import Run
from ...decide.verdicts import MEMBER, STRAY, Case, Finding
from ...errors import JobwardenError, UsageError
from ...hosts.fleet import Fleet
from ...node import reaper
from ...node.reaper import Outcome
from ...query import compile_query
from ...schedulers.base import Scheduler
from ...text import count
from .. import brakes
from .. import report as cleanup_report
from ..cleanup.queue import with_uids
from ..observe import Inquiry
from . import report, suspects
from .options import SweepOptions
from .search import Canvass


def sweep(order: SweepOptions, scheduler: Scheduler, fleet: Fleet) -> dict[str, Any]:
    """A wrong call is raised. Every other failure is in the result, so that monitoring sees it."""
    order.check()
    return _Sweep(order, scheduler, fleet).run()


class _Sweep:
    def __init__(self, order: SweepOptions, scheduler: Scheduler, fleet: Fleet) -> None:
        self.order, self.scheduler, self.fleet = order, scheduler, fleet
        self.head = scheduler.head
        self.brakes = order.brakes("")
        self.rules = [compile_query(rule) for rule in self.brakes.exempt_rules]
        self.began = self.head.now()
        self.inquiry = Inquiry(scheduler, fleet)
        self.case = Case({}, self.head.facts.settings["min_uid"])
        self.canvass = Canvass(scheduler, self.inquiry, self.case, order.readable)
        self.findings: dict[str, list[Finding]] = {}
        self.restraint = ""
        self.drained: list[str] = []

    def run(self) -> dict[str, Any]:
        try:
            self._observe()
            self._decide()
            self._act()
        except UsageError:
            raise
        except JobwardenError as error:
            nothing = "" if "nothing was ended" in str(error) or self.inquiry.kept else " Nothing was ended."
            self.inquiry.problems.append((None, f"{str(error).rstrip('.')}.{nothing}"))
        return self._result()

    # Observe

    def _observe(self) -> None:
        order = self.order
        exemptions = brakes.exemptions(
            self.head, self.brakes.exempt_users, self.brakes.exempt_groups, self.brakes.exempt_commands
        )
        # A rule can speak only for processes that the survey saw, so with rules none born later is ended.
        youngest = self.began - self.brakes.min_age if self.brakes.min_age or self.rules else math.inf
        self.case = self.case._replace(exemptions=exemptions, youngest=youngest)
        self.canvass.observe(order.hosts, order.owner)

    # Decide

    def _decide(self) -> None:
        inquiry, canvass = self.inquiry, self.canvass
        rows, listed_at, runs = canvass.confirm()
        stored = {target.run: target for record in canvass.records for target in record.targets}
        found = suspects.jobs_that_are_gone(runs, canvass.seen, rows, listed_at, stored)
        for run in runs:
            if run not in found and not rows.find(run):
                inquiry.warnings.append(
                    f"Job {run} is not listed, but had a live shepherd or step daemon and was spared."
                )
        self.gone = {run for run in stored if not ((job := rows.find(run) or canvass.rows.find(run)) and job.alive)}
        # A stored survey's files are the job's own for as long as the job is alive.
        inquiry.adopt_files(record for record in canvass.records if all(t.run in self.gone for t in record.targets))

        traces = [
            trace
            for trace in canvass.traces
            if all(run in found and found[run].latest == math.inf for run in trace.claims)
        ]
        jobs = with_uids([job for job in canvass.jobs if job.hosts], self.head) if traces else []
        orphaned, doubts = suspects.launches_that_are_gone(inquiry, traces, jobs, canvass.seen, self.case)
        swept = [host for host in canvass.hosts if host in inquiry.snapshots]
        strays = suspects.strays(inquiry, swept, self.case, doubts)
        self.case = self.case._replace(targets={**found, **orphaned, **strays})
        if (traces or strays) and not self.case.earliest:
            inquiry.trace()
        self._exempt_by_rule(swept)
        self.findings = inquiry.judge(self.case, swept)
        for host, finding in doubts:
            if host in self.findings:
                inquiry.outcomes[host].append(Outcome.of(finding, reaper.LEFT))
        self.reported = {host: list(outcomes) for host, outcomes in inquiry.outcomes.items()}

    def _exempt_by_rule(self, hosts: Sequence[str]) -> None:
        if not self.rules or not self.case.exemptions:
            return
        inquiry = self.inquiry
        if self.case.earliest:
            inquiry.trace(self.case.earliest)
        suspected = {
            host: [
                Outcome.of(Finding(process, MEMBER, claim.why, claim.run), reaper.LEFT)
                for process in inquiry.snapshots[host].processes
                for claim in [c for c in inquiry.standings[host][process.pid].claims if c.run in self.case.targets][:1]
            ]
            for host in hosts
        }
        exempt = [
            (inquiry.snapshots[host].hostname, outcome.pid, outcome.start)
            for host, outcome, row in cleanup_report.rows(suspected, self.head, self.case)
            if any(_is_true(rule, report.relabel(row, outcome)) for rule in self.rules)
        ]
        self.case = self.case._replace(exemptions=self.case.exemptions._replace(processes=exempt))

    # Act

    def _act(self) -> None:
        order, inquiry = self.order, self.inquiry
        doomed = {
            host: {f.run for f in findings if f.verdict == MEMBER and f.run and self._ends(f.run)}
            for host, findings in self.findings.items()
        }
        orphaned = {self._whole_job(run) for runs in doomed.values() for run in runs}
        if len(orphaned) > order.max_jobs:
            cause = f"{count(len(orphaned), 'job')} seem to have orphans, more than max_jobs ({order.max_jobs})"
            raise JobwardenError(f"{cause}. That looks like a wrong listing: check it, then raise max_jobs")
        self.restraint = brakes.restraint(self.scheduler, order.trust_unproven)
        if order.dry_run or self.restraint:
            return
        case = self.case._replace(targets={run: t for run, t in self.case.targets.items() if self._ends(run)})
        inquiry.reap(case, [host for host, runs in doomed.items() if runs or inquiry.files.get(host)], order.grace)
        for host in inquiry.kept:  # a reap reports only on its own case
            acted = {(outcome.pid, outcome.start) for outcome in inquiry.outcomes[host] if outcome.run}
            rest = [
                o for o in self.reported[host] if not (o.run and self._ends(o.run)) and (o.pid, o.start) not in acted
            ]
            inquiry.outcomes[host] = [outcome for outcome in inquiry.outcomes[host] if outcome.run] + rest
        self._finish_records()
        self._drain()

    def _ends(self, run: Run) -> bool:
        return run.scheduler != suspects.STRAYS or self.brakes.kill_strays

    def _whole_job(self, run: Run) -> tuple[str, str]:
        """An array's tasks count as one job."""
        seen = self.canvass.seen
        if run in seen and (job := self.canvass.rows.find(run)):
            return run.scheduler, job.number
        arrays = seen[run].arrays if run in seen else ()
        return run.scheduler, min((array.job for array in arrays), default=run.job)

    def _finish_records(self) -> None:
        outcomes = self.inquiry.outcomes
        left = {o.run for some in outcomes.values() for o in some if o.result != reaper.ENDED}
        done = [
            record.name
            for record in self.canvass.records
            if record.name and all(target.run in self.gone and target.run not in left for target in record.targets)
            if all(host in outcomes and host not in self.fleet.failures for host in record.hosts)
        ]
        if done:
            self.head.call("store", records=[], finish=done)

    def _drain(self) -> None:
        outcomes = self.inquiry.outcomes
        hosts = [host for host, some in outcomes.items() if any(outcome.result == reaper.SURVIVED for outcome in some)]
        if self.order.drain and hosts:
            reason = "jobwarden: a process left by a job would not die"
            self.scheduler.drain(hosts, reason)
            self.drained = hosts
            self.inquiry.log([{"event": "drain", "who": self.head.facts.who, "host": h, "why": reason} for h in hosts])

    def _result(self) -> dict[str, Any]:
        # The verdicts' own strays are a cleanup's. Ours are targets.
        for outcomes in self.inquiry.outcomes.values():
            outcomes[:] = [outcome for outcome in outcomes if outcome.verdict != STRAY]
        facts = report.Facts(
            hosts=self.canvass.hosts,
            foreign=self.canvass.foreign,
            excluded=self.canvass.excluded,
            owner=self.order.owner,
            jobs=self.canvass.jobs,
            holders=self.scheduler.holders,
            drained=self.drained,
            restraint=self.restraint,
            began=self.began,
            dry_run=self.order.dry_run,
            kill_strays=self.brakes.kill_strays,
            max_unreachable=self.order.max_unreachable,
        )
        return report.sweep(self.inquiry, self.case, facts)


def _is_true(rule: Callable[[Any], Any], row: Any) -> bool:
    """By JMESPath's own standard, in which 0 is true."""
    value = rule(row)
    return value is not None and value is not False and value not in ("", [], {})
