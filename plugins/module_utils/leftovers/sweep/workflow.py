# SPDX-License-Identifier: GPL-3.0-or-later
"""A sweep: observe, decide, check the brakes, end what is proven to be an orphan, and report."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from ...decide.observation import Observation
from ...decide.outcome import Fate
from ...decide.plan import decide
from ...decide.rules import Doubt, HostRules, Rules
from ...decide.runs import Run
from ...decide.snapshot import Identity
from ...decide.subjects import Subject
from ...decide.tracing import Trace, trace
from ...errors import JobwardenError, UsageError
from ...hosts.fleet import Fleet
from ...query import compile_query
from ...schedulers.base import Scheduler, State
from ...text import count
from .. import aftermath, brakes, exempt_rules, stuck
from ..end import Problem, Results, end, log
from ..file_preview import preview
from ..observe import Observer, with_files_of
from ..report import outcomes, user_names
from ..targets import with_uids
from . import report, subjects
from .options import SweepOptions
from .search import Search

_DRAIN_REASON = "jobwarden: a process left by a job would not die"
# For the supervisor of a job that has only just ended to exit.
_EXIT_TIME = 1


def sweep(options: SweepOptions, scheduler: Scheduler, fleet: Fleet) -> dict[str, Any]:
    """A wrong call is raised. Every other failure is in the result, so that monitoring sees it."""
    options.check()
    if options.drain and not scheduler.can_drain:
        raise UsageError(f"jobwarden cannot drain a node under {scheduler.name}. Nothing was changed.")
    fleet.use(scheduler)
    return _Sweep(options, scheduler, fleet).run()


def look(options: SweepOptions, scheduler: Scheduler, fleet: Fleet) -> report.Account:
    """Observe and decide as a sweep does, and stop there. The fleet already uses the scheduler. Failures are raised."""
    return _Sweep(options, scheduler, fleet).look()


class _Sweep:
    def __init__(self, options: SweepOptions, scheduler: Scheduler, fleet: Fleet) -> None:
        self.options, self.scheduler, self.fleet, self.head = options, scheduler, fleet, scheduler.head
        self.site_brakes = brakes.SiteBrakes(self.head)
        self.observer = Observer(scheduler, fleet)
        # A host that is not given rules of its own has nothing to end.
        report_only = HostRules(enforce=False, unattended=True)
        self.rules = Rules(min_uid=self.head.facts.settings["min_uid"], other_hosts=report_only, names_strays=False)
        self.search = Search(options, scheduler, self.observer, self.rules)
        self.plan = decide(Observation(), self.rules)
        self.users: Mapping[int, str] = {}
        self.stuck: list[stuck.Stuck] = []
        self.results = Results()
        self.problems: list[Problem] = []
        self.report_only_reason = ""
        self.drained: list[str] = []
        self.only_looks = False

    def run(self) -> dict[str, Any]:
        try:
            self._check_brakes()
            if self.options.dry_run:
                self.fleet.only_look(beyond_jobs=True)
            self.suspects, self.confirmation = self.search.observe()
            self._decide()
            self._act()
        except UsageError:
            raise
        except JobwardenError as error:
            self._note_failure(str(error))
        except KeyboardInterrupt:
            self._note_failure("Interrupted")
            self.results = self.results._replace(interrupted=True)
        result = report.result(self._account())
        if self.options.dry_run and not self.head.is_scheduled:
            return result
        return aftermath.follow_up(self._noted(result), self.plan, self.head, self.scheduler)

    def _noted(self, result: dict[str, Any]) -> dict[str, Any]:
        """Leave the note of the last sweep that `jobwarden status` shows."""
        fields = self.head.log_fields
        who = f"{fields['who']} ({fields['via']})"
        summary = result["msg"] if result["failed"] else result["summary"]
        try:
            self.head.call("note_sweep", who=who, summary=summary, failed=result["failed"], dry_run=result["dry_run"])
        except (JobwardenError, OSError) as error:
            return {**result, "notes": [*result["notes"], f"`jobwarden status` will not know of this sweep: {error}"]}
        return result

    def look(self) -> report.Account:
        self.only_looks = True
        self.suspects, self.confirmation = self.search.observe()
        self._decide()
        return self._account()

    def _note_failure(self, cause: str) -> None:
        message = cause.rstrip(".") + "."
        if not (self.results.hosts or self.results.unanswered or "nothing was ended" in cause):
            message += " Nothing was ended."
        self.problems.append(Problem(message))

    def _check_brakes(self) -> None:
        """A mistyped exemption must show in a trial too, before there is anything to end."""
        for host in self.fleet.select(self.options.hosts).hosts[:1]:
            first = self.options.brakes(host)
            for rule in first.exempt_rules:
                compile_query(rule)
            self.site_brakes.check(first)

    # Decide

    def _decide(self) -> None:
        search, suspects = self.search, self.suspects
        # A stored survey's files are the job's own for as long as the job is alive.
        over = [survey for survey in search.surveys if all(self._is_over(each.subject) for each in survey.targets)]
        observation = with_files_of(search.observation, over)
        jobs = with_uids([job for job in search.listing.jobs if job.hosts], self.head) if suspects.launches else []
        stored = {target.subject: target for survey in search.surveys for target in survey.targets}
        chosen = subjects.choose(observation, suspects, self.confirmation, jobs, stored, self.rules)

        traced = suspects.traced if chosen.observation is observation else trace(chosen.observation)
        rules = self.rules._replace(targets=chosen.targets)
        rules = rules.with_host_rules(self._host_rules(chosen.observation, traced, rules, chosen.doubts))
        self.plan = exempt_rules.apply(decide(chosen.observation, rules, traced), self.options.brakes, self.head)
        self.users = user_names(self.plan, self.head)
        self.stuck = self._stuck()
        for run in self.confirmation.runs:
            if run not in chosen.targets and not self.confirmation.listing.find(run):
                self.observer.notes.append(
                    f"Job {run} is not listed, but had a live shepherd or step daemon and was spared."
                )

    def _is_over(self, subject: Subject) -> bool:
        if not isinstance(subject, Run):
            return False
        job = self.confirmation.listing.find(subject) or self.search.listing.find(subject)
        return job is None or not job.alive

    def _host_rules(
        self, observation: Observation, traced: Trace, rules: Rules, doubts: Mapping[str, Mapping[Identity, Doubt]]
    ) -> dict[str, HostRules]:
        """Only for hosts that have suspects: an inventory is slow to ask."""
        by_host = {}
        for host in observation.hosts:
            distinct = {id(found): found for found in traced.processes[host].values()}.values()
            has_suspects = any(each.subject in rules.targets for found in distinct for each in found.evidence)
            if has_suspects or host in doubts or observation.files.get(host):
                own = self.site_brakes.rules_for(self.options.brakes(host), observation.snapshots[host].settings)
                if self.only_looks:  # a pause or a min_age keeps an orphan alive, but it is an orphan all the same
                    own = own._replace(enforce=True, unattended=False, youngest=math.inf)
                by_host[host] = own._replace(doubts=doubts.get(host, {}))
        return by_host

    def _stuck(self) -> list[stuck.Stuck]:
        """A supervisor counts only if its job is over and it does not exit in a moment."""
        confirmed = set(self.confirmation.runs)

        def is_leaving(run: Run) -> bool:
            job = self.search.listing.find(run)
            return (run in confirmed and self._is_over(run)) or (job is not None and job.state is State.ENDING)

        found = list(stuck.find(self.plan, is_leaving))
        supervisors: dict[str, list[Identity]] = {}
        for each in found:
            if each.is_supervisor and each.run and self._is_over(each.run):
                supervisors.setdefault(each.host, []).append(each.process.identity)
        gone = self.observer.wait_for_exit(supervisors, _EXIT_TIME)
        lingering = {(host, identity) for host in gone if not gone[host] for identity in supervisors[host]}
        return [each for each in found if not each.is_supervisor or (each.host, each.process.identity) in lingering]

    # Act

    def _act(self) -> None:
        self._refuse_too_many_jobs()
        self.report_only_reason = brakes.report_only_reason(self.scheduler, self.options.trust_unproven)
        if self.options.dry_run or self.report_only_reason:
            self.results = preview(self.plan, self.observer)
            return
        hosts = [host for host in self.plan.findings if self.plan.to_end(host) or self.plan.files(host)]
        self.results = end(self.plan, hosts, self.observer, self.options.grace)
        if not self.results.interrupted:
            self._finish_surveys()
            self._drain()

    def _refuse_too_many_jobs(self) -> None:
        subjects = {finding.subject for host in self.plan.findings for finding in self.plan.to_end(host)}
        orphaned = {self._whole_job(subject) for subject in subjects if subject}
        if len(orphaned) > self.options.max_jobs:
            cause = f"{count(len(orphaned), 'job')} seem to have orphans, more than max_jobs ({self.options.max_jobs})"
            raise JobwardenError(f"{cause}. That looks like a wrong listing: check it, then raise max_jobs")

    def _whole_job(self, subject: Subject) -> Subject | str:
        """An array's tasks count as one job."""
        if not isinstance(subject, Run):
            return subject
        if job := self.search.listing.find(subject):
            return job.number
        return min((array.job for array in self.suspects.summaries[subject].arrays), default=subject.job)

    def _finish_surveys(self) -> None:
        left = {each.finding.subject for _, each in outcomes(self.plan, self.results) if each.fate is not Fate.ENDED}
        swept = self.plan.findings.keys() - self.fleet.failures.keys()
        done = [
            survey.name
            for survey in self.search.surveys
            if survey.name and swept.issuperset(survey.hosts)
            if all(self._is_over(target.subject) and target.subject not in left for target in survey.targets)
        ]
        if done:
            self.head.call("store", records=[], finish=done)

    def _drain(self) -> None:
        if not self.options.drain:
            return
        hosts = {host for host, outcome in outcomes(self.plan, self.results) if outcome.fate is Fate.SURVIVED}
        hosts.update(each.host for each in self.stuck if not each.is_supervisor and self._may_change(each.host))
        if hosts:
            self.scheduler.drain(sorted(hosts), _DRAIN_REASON)
            self.drained = sorted(hosts)
            self.problems += log(self.head, [{"event": "drain", "host": host, "why": _DRAIN_REASON} for host in hosts])

    def _may_change(self, host: str) -> bool:
        snapshot = self.plan.observation.snapshots[host]
        return self.options.brakes(host).enforce and snapshot.settings.enforce and not snapshot.paused

    # Report

    def _account(self) -> report.Account:
        return report.Account(
            options=self.options,
            search=self.search,
            plan=self.plan,
            results=self.results,
            users=self.users,
            stuck=self.stuck,
            problems=self.problems,
            drained=self.drained,
            report_only_reason=self.report_only_reason,
            began=self.site_brakes.began,
        )
