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
from ...query import compile_rule
from ...schedulers.base import Scheduler, State
from ...text import count
from .. import aftermath, brakes, exempt_rules, stuck
from ..end import Problem, Results, end, log
from ..file_preview import preview
from ..observe import Observer, with_files_of
from ..report import outcomes, user_names
from ..targets import of_reused_ids, with_uids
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
        self.rules = Rules(
            min_uid=self.head.facts.settings["min_uid"],
            other_hosts=report_only,
            names_strays=False,
            jobs_run_in_logins=scheduler.jobs_run_in_logins,
        )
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
            self.fleet.spare_other_jobs()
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
        return aftermath.follow_up(self._noted(result), self.plan, self.head)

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
        self.suspects, self.confirmation = self.search.observe(may_wait=False)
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
                compile_rule(rule)
            self.site_brakes.check(first)

    # Decide

    def _decide(self) -> None:
        search, suspects = self.search, self.suspects
        # A stored survey's files are the job's own for as long as the job is alive.
        over = [survey for survey in search.surveys if all(self._is_over(each.subject) for each in survey.targets)]
        observation = with_files_of(search.observation, over)
        jobs = with_uids([job for job in search.listing.jobs if job.hosts], self.head) if suspects.launches else []
        stored = {target.subject: target for survey in search.surveys for target in survey.targets}
        chosen = subjects.choose(observation, suspects, self.confirmation, jobs, stored, search.rules)

        traced = suspects.traced if chosen.observation is observation else trace(chosen.observation)
        rules = search.rules._replace(targets=search.explainer.with_ends(chosen.targets))
        doubts = of_reused_ids(chosen.observation, traced, search.listing, suspects.summaries)
        for host, some in chosen.doubts.items():
            doubts.setdefault(host, {}).update(some)
        rules = rules.with_host_rules(self._host_rules(chosen.observation, traced, rules, doubts))
        self.plan = exempt_rules.apply(
            self.observer.plan(chosen.observation, rules, traced), self.options.brakes, self.head
        )
        self.users = user_names(self.plan, self.head)
        self.stuck = self._stuck()
        self._note_supervised_runs()

    def _note_supervised_runs(self) -> None:
        for run in self.confirmation.runs:
            if run not in self.plan.rules.targets and not self.confirmation.listing.find(run):
                self.observer.notes.append(
                    f"Job {run} is not listed, but had a live shepherd or step daemon and was spared."
                )

    def _record_history(self) -> None:
        """A trial on a schedule records too, or history would start only on the day that sweeps begin to act."""
        if self.options.dry_run and not self.head.is_scheduled:
            return
        history, listed_at = self.search.explainer.job_history, self.search.listed_at
        over = [run for run in self.confirmation.runs if self._is_over(run)]
        history.record(history.of_listing(self.search.listing.jobs, listed_at), listed_at, is_whole=True, over=over)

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
        """A supervisor that a signal could end counts only if its job is over and it does not exit in a moment."""
        processes, supervisors = [], []
        for each in stuck.find(self.plan, self._is_leaving):
            if each.process.stuck:
                processes.append(each)
            elif each.run and self._is_over(each.run):
                supervisors.append(each)
        by_host: dict[str, list[Identity]] = {}
        for each in supervisors:
            by_host.setdefault(each.host, []).append(each.process.identity)
        gone = self.observer.wait_for_exit(by_host, _EXIT_TIME)
        return [*(each for each in supervisors if not gone.get(each.host, True)), *processes]

    def _is_leaving(self, run: Run) -> bool:
        job = self.search.listing.find(run)
        if job is not None and job.alive:
            return job.state is State.ENDING
        return run in self.confirmation.runs and self._is_over(run)

    # Act

    def _act(self) -> None:
        self._hold_back_too_many_jobs()
        self._record_history()
        self.report_only_reason = brakes.report_only_reason(self.scheduler, self.options.trust_unproven)
        if self.options.dry_run or self.report_only_reason:
            self.results = preview(self.plan, self.observer)
            return
        hosts = [host for host in self.plan.findings if self.plan.to_end(host) or self.plan.files(host)]
        self.results = end(self.plan, hosts, self.observer, self.options.grace, self.search.explainer.explain)
        if not self.results.interrupted:
            self._finish_surveys()
            self._drain()

    def _hold_back_too_many_jobs(self) -> None:
        """Many orphaned jobs look like a wrong listing. But one user's many leaks must not stop all sweeping."""
        limit, by_user = self.options.max_jobs, self._orphaned_jobs_by_user()
        total = sum(map(len, by_user.values()))
        if total <= limit:
            return
        worst = max(by_user, key=lambda uid: len(by_user[uid]))
        advice = "That looks like a wrong listing: check it, then raise max_jobs"
        if len(by_user) == 1 or len(by_user[worst]) <= limit or total - len(by_user[worst]) > limit:
            raise JobwardenError(f"{count(total, 'job')} seem to have orphans, more than max_jobs ({limit}). {advice}")
        user = self.users.get(worst, worst)
        cause = f"{count(len(by_user[worst]), 'job')} of {user}'s seem to have orphans, more than max_jobs ({limit})"
        self.problems.append(
            Problem(f"{cause}, so none of those was ended. Check, then sweep that owner with a higher max_jobs.")
        )
        rules = self.plan.rules
        by_host = {host: each._replace(held_back_uids=(worst,)) for host, each in rules.by_host.items()}
        self.plan = decide(self.plan.observation, rules.with_host_rules(by_host), self.plan.trace)

    def _orphaned_jobs_by_user(self) -> dict[int, set[Subject | str]]:
        found: dict[int, set[Subject | str]] = {}
        for subject in {finding.subject for host in self.plan.findings for finding in self.plan.to_end(host)}:
            if subject:
                found.setdefault(self.plan.rules.targets[subject].uid or 0, set()).add(self._whole_job(subject))
        return found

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
        hosts.update(each.host for each in self.stuck if each.process.stuck and self._may_change(each.host))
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
