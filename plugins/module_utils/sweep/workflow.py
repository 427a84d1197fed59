# SPDX-License-Identifier: GPL-3.0-or-later
"""A sweep: survey first, ask the scheduler afterwards, confirm, and only then end what is proven to be an orphan."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ..cleanup import policy, reaper
from ..cleanup import report as cleanup_report
from ..cleanup.inquiry import Inquiry
from ..cleanup.job import GRACE
from ..cleanup.queue import with_uids
from ..cleanup.reaper import Outcome
from ..cleanup.targets import Rows
from ..cleanup.verdicts import MEMBER, STRAY, Case, Finding
from ..errors import JobwardenError, SchedulerError, UsageError
from ..fleet import Fleet
from ..hostlist import Names, fold
from ..mpi.base import Launch
from ..processes.snapshot import Snapshot
from ..query import compile_query
from ..runs import Run
from ..schedulers.base import Job, Scheduler, Selector
from ..text import count
from . import launches, report, suspects

MIN_AGE = 60
MAX_JOBS = 25
MAX_UNREACHABLE = 5  # per cent


class Order(NamedTuple):
    hosts: Sequence[str] | None = None  # None for all of the scheduler's
    owner: str | None = None
    dry_run: bool = False
    kill_strays: bool = False
    min_age: float = MIN_AGE
    max_jobs: int = MAX_JOBS
    max_unreachable: float = MAX_UNREACHABLE
    grace: float = GRACE
    drain: bool = False
    trust_unproven: bool = False
    exempt_users: Sequence[str] = ()
    exempt_groups: Sequence[str] = ()
    exempt_commands: Sequence[str] = ()
    exempt_rules: Sequence[str] = ()
    readable: Sequence[str] = ()  # more hosts, such as login nodes, that may be read to look for a launcher


def sweep(order: Order, scheduler: Scheduler, fleet: Fleet) -> dict[str, Any]:
    """A wrong call is raised. Every other failure is in the result, so that monitoring sees it."""
    if min(order.min_age, order.max_jobs, order.max_unreachable, order.grace) < 0:
        raise UsageError("min_age, max_jobs, max_unreachable and grace cannot be negative")
    return _Sweep(order, scheduler, fleet).run()


class _Sweep:
    def __init__(self, order: Order, scheduler: Scheduler, fleet: Fleet) -> None:
        self.order, self.scheduler, self.fleet = order, scheduler, fleet
        self.head = scheduler.head
        self.rules = [compile_query(rule) for rule in order.exempt_rules]
        self.began = self.head.now()
        self.inquiry = Inquiry(scheduler, fleet)
        self.case = Case({}, self.head.facts.settings["min_uid"])
        self.hosts: list[str] = []  # those that we sweep; others may be read
        self.foreign: list[str] = []
        self.jobs: list[Job] = []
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
        order, inquiry = self.order, self.inquiry
        exemptions = policy.exemptions(self.head, order.exempt_users, order.exempt_groups, order.exempt_commands)
        # A rule can speak only for processes that the survey saw, so with rules none born later is ended.
        youngest = self.began - order.min_age if order.min_age or self.rules else math.inf
        self.case = self.case._replace(exemptions=exemptions, youngest=youngest)
        self.uids = self._uids()
        if not self.scheduler.sees_every_job():
            raise SchedulerError(f"{self.scheduler.name} hides other users' jobs from {self.head.facts.who}")
        self._choose_hosts()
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

    def _uids(self) -> set[int] | None:
        name = self.order.owner
        if not name:
            return None
        uid = self.head.uids(name)[name]
        if uid is None:
            raise UsageError(f"there is no user {name!r} on {self.head.facts.hostname}")
        return {uid}

    def _choose_hosts(self) -> None:
        """Hosts go by the scheduler's names. One that it does not have belongs to another cluster, or to none."""
        self.all_hosts = self.scheduler.hosts()
        names = Names(self.all_hosts)
        for host in self.all_hosts if self.order.hosts is None else self.order.hosts:
            matches = names.matches(host)
            (self.hosts if len(matches) == 1 else self.foreign).append(matches[0] if len(matches) == 1 else host)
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
        kept = [process.clues.keeps for process in snapshot.processes if process.clues.keeps]
        runs_others_jobs = any(run.scheduler == name and run.cluster for run in kept)
        return runs_others_jobs or (own is not None and own not in map(str.lower, self.inquiry.clusters[name]))

    def _trace(self) -> None:
        self.inquiry.trace()
        self.rows = Rows(self.jobs)
        self.seen = self.inquiry.sightings(self.case)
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
        # Only the new run's keeper can say since when a requeued job's processes are alive.
        requeued = [job for run in self.over if (job := self.rows.find(run)) and job.alive and job.hosts]
        hosts.update({job.hosts[0] for job in requeued} - self.inquiry.snapshots.keys())
        hosts.difference_update(self.foreign)
        self.inquiry.survey(sorted(hosts), self.uids, with_site=True, with_ports=True)
        return bool(hosts)

    def _named_by(self, elsewhere: Sequence[Launch]) -> Iterator[str]:
        """A process names its launcher's host, so we go only where the scheduler or the inventory would send us."""
        numeric = {text for launch in elsewhere if launches.addresses(launch) for text in launch.hosts.split(",")}
        resolved = self.head.call("host_names", addresses=sorted(numeric)) if numeric else {}
        directories = [Names(some) for some in (self.all_hosts, [self.head.facts.hostname], self.order.readable)]
        for spelling in {launch.hosts for launch in elsewhere}.union(*resolved.values()):
            yield from next(filter(None, (names.matches(spelling) for names in directories)), ())

    # Decide

    def _decide(self) -> None:
        inquiry = self.inquiry
        rows, listed_at, runs = self._confirm()
        stored = {target.run: target for record in self.records for target in record.targets}
        found = suspects.jobs_that_are_gone(runs, self.seen, rows, listed_at, stored)
        for run in runs:
            if run not in found and not rows.find(run):
                inquiry.warnings.append(
                    f"Job {run} is not listed, but had a live shepherd or step daemon and was spared."
                )
        self.gone = {run for run in stored if not ((job := rows.find(run) or self.rows.find(run)) and job.alive)}
        # A stored survey's files are the job's own for as long as the job is alive.
        inquiry.adopt_files(record for record in self.records if all(t.run in self.gone for t in record.targets))

        traces = [
            trace
            for trace in self.traces
            if all(run in found and found[run].latest == math.inf for run in trace.claims)
        ]
        jobs = with_uids([job for job in self.jobs if job.hosts], self.head) if traces else []
        orphaned, doubts = suspects.launches_that_are_gone(inquiry, traces, jobs, self.seen, self.case)
        swept = [host for host in self.hosts if host in inquiry.snapshots]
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

    def _confirm(self) -> tuple[Rows, float, list[Run]]:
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
            if job and job.alive and not job.restarts and (job.submitted or 0) < self.listed_at - 1:
                raise SchedulerError(f"{self.scheduler.name} has job {job.id} but left it out of its listing")
        return rows, listed_at, list(selectors)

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
        self.restraint = policy.restraint(self.scheduler, order.trust_unproven)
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
        return run.scheduler != suspects.STRAYS or self.order.kill_strays

    def _whole_job(self, run: Run) -> tuple[str, str]:
        """An array's tasks count as one job."""
        if run in self.seen and (job := self.rows.find(run)):
            return run.scheduler, job.number
        arrays = self.seen[run].arrays if run in self.seen else ()
        return run.scheduler, min((array.job for array in arrays), default=run.job)

    def _finish_records(self) -> None:
        outcomes = self.inquiry.outcomes
        left = {o.run for some in outcomes.values() for o in some if o.result != reaper.ENDED}
        done = [
            record.name
            for record in self.records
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
            hosts=self.hosts,
            foreign=self.foreign,
            jobs=self.jobs,
            holders=self.scheduler.holders,
            drained=self.drained,
            restraint=self.restraint,
            began=self.began,
            dry_run=self.order.dry_run,
            kill_strays=self.order.kill_strays,
            max_unreachable=self.order.max_unreachable,
        )
        return report.sweep(self.inquiry, self.case, facts)


def _is_true(rule: Callable[[Any], Any], row: Any) -> bool:
    """By JMESPath's own standard, in which 0 is true."""
    value = rule(row)
    return value is not None and value is not False and value not in ("", [], {})
