# SPDX-License-Identifier: GPL-3.0-or-later
"""A cleanup: observe, decide, store the evidence, delete the jobs, end what they left, and report."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...decide.evidence import Protection
from ...decide.plan import Plan, decide
from ...decide.rules import HostRules, Rules
from ...decide.snapshot import Identity, Process
from ...decide.verdicts import Verdict
from ...errors import JobwardenError
from ...hosts.fleet import Fleet
from ...hosts.transports.sessions import is_this_host
from ...schedulers.base import Job, Scheduler, Selector
from ...text import shorten
from .. import aftermath, brakes, exempt_rules, store
from ..end import Problem, Results, end
from ..file_preview import preview
from ..observe import Observer
from ..report import user_names
from ..targets import whole
from . import report, subjects
from .options import CleanupOptions
from .queue import describe
from .search import Search
from .selection import Selection

# Given the jobs that are about to be deleted, it returns if they may be, and raises if not.
Confirm = Callable[[Sequence[Mapping[str, Any]]], None]

_LONGEST_NOTICE = 86400
# For the script of a session, or the supervisor of a job that is over, to end by itself once the job's processes have.
_EXIT_TIME = 3


def clean(
    options: CleanupOptions, scheduler: Scheduler, fleet: Fleet, confirm: Confirm | None = None
) -> dict[str, Any]:
    """Errors before anything has changed are raised. Later ones are in the result, beside what was done.

    `confirm` is asked before a delete of all of a user's jobs, or of jobs of several owners.
    """
    options.check()
    selectors = list(dict.fromkeys(map(scheduler.parse_id, options.jobs or ())))
    fleet.use(scheduler)
    return _Cleanup(options, selectors, scheduler, fleet).run(confirm)


class _Cleanup:
    def __init__(self, options: CleanupOptions, selectors: Sequence[Selector], scheduler: Scheduler, fleet: Fleet):
        self.scheduler, self.fleet, self.head = scheduler, fleet, scheduler.head
        self.observer = Observer(scheduler, fleet)
        self.site_brakes = brakes.SiteBrakes(self.head)
        self.report_only_reason = brakes.report_only_reason(scheduler) if options.unattended else ""
        self.options = options._replace(dry_run=options.dry_run or bool(self.report_only_reason))
        self.search = Search(self.options, selectors, scheduler, self.observer)
        self.queue = self.search.queue
        self.stored: list[str] = []  # the names of the surveys that this run stored
        self.is_partial = False  # the scheduler kept some of the jobs, so their processes were left alone
        self.results = Results()
        self.problems: list[Problem] = []

    def run(self, confirm: Confirm | None) -> dict[str, Any]:
        self.search.list_jobs()
        if confirm:
            self._confirm(confirm)
        self.fleet.spare_other_jobs(() if self.options.dry_run else {job.run for job in self._running()})
        self.search.observe()
        self._decide()
        if self.subjects.supervised:
            self._let_jobs_end()
        if (
            not any(each.evidence for some in self.plan.findings.values() for each in some)
            and self.search.search_everywhere()
        ):
            self._decide()
        self._refuse_own_job()
        similar_ids = self._similar_ids()
        if self.options.dry_run:
            self.queue.foresee_refusals([each.selector for each in self._to_delete()])
            self._spare_undeleted()
            self.results = preview(self.plan, self.observer)
            self._check_supervisors()
        else:
            notice = self._notice()
            self._store(notice)
            self._act_and_catch(notice)
        result = report.result(self._account(similar_ids))
        if self.options.dry_run and not self.options.unattended:
            return result
        return aftermath.follow_up(result, self.plan, self.head)

    def _to_delete(self) -> list[Selection]:
        return [] if self.options.leftovers_only else [each for each in self.search.selections if each.alive]

    def _running(self) -> list[Job]:
        """The rows that are to be deleted and have hosts."""
        return [job for each in self._to_delete() for job in each.alive if job.hosts]

    def _confirm(self, confirm: Confirm) -> None:
        to_delete = self._to_delete()
        owners = {job.owner for each in to_delete for job in each.alive}
        if to_delete and not self.options.dry_run and (self.options.all_jobs or len(owners) > 1):
            confirm([describe(each.selector, each.rows) for each in to_delete])
            self.search.list_jobs()  # the answer may have taken long

    # Decide

    def _decide(self) -> None:
        search, deleting = self.search, not self.options.leftovers_only
        observation, traced = search.explained()
        request = subjects.Request(self.scheduler.name, search.selections, self.queue.listed_at, deleting, search.owner)
        rules = Rules(
            min_uid=self.head.facts.settings["min_uid"],
            by_host=self._host_rules(),
            people=self.observer.people(observation),
            jobs_run_in_logins=self.scheduler.jobs_run_in_logins,
        )
        self.subjects = subjects.choose(request, observation, traced, rules)
        rules = self.subjects.rules._replace(targets=search.explainer.with_ends(self.subjects.rules.targets))
        self.plan = exempt_rules.apply(self.observer.plan(observation, rules, traced), self._brakes, self.head)
        self.users = user_names(self.plan, self.head)
        self._rule_out_live_jobs()

    def _brakes(self, host: str) -> brakes.Brakes:
        return self.options.brakes(host) if self.options.unattended else brakes.Brakes()

    def _host_rules(self) -> dict[str, HostRules]:
        by_host = {}
        for host in self.search.observation.hosts:
            settings = self.search.observation.snapshots[host].settings
            rules = self.site_brakes.rules_for(self._brakes(host), settings) if self.options.unattended else HostRules()
            by_host[host] = rules if self.fleet.may_signal(host) else HostRules(enforce=False)
        return by_host

    def _rule_out_live_jobs(self) -> None:
        """A job that the scheduler still lists is certainly not an array's forgotten task."""
        if doubtful := self.subjects.doubtful:
            listed = self.scheduler.jobs([self.scheduler.parse_id(run.job) for run in doubtful])
            self.subjects = self.subjects._replace(doubtful=doubtful - {job.run for job in listed})

    def _let_jobs_end(self) -> None:
        """A live supervisor protects a job that is over, but may be about to exit. Wait for that, and look again."""
        plan, runs = self.plan, self.subjects.supervised
        supervisors = {}
        for host in plan.findings:
            processes = plan.observation.snapshots[host].processes
            supervisors[host] = [each.identity for each in processes if each.traits.supervises in runs]
        self.observer.wait_for_exit(supervisors, _EXIT_TIME)
        # What ties processes to these jobs goes with the supervisors, so it is kept, as it is before a delete.
        deleted = [whole(run, None, self.subjects.summaries[run])._replace(deleted=True) for run in runs]
        as_if_deleted = decide(plan.observation, plan.rules._replace(targets={each.subject: each for each in deleted}))
        known = self.search.observation.with_links(plan.trace.links)
        self.search.observation = known.with_remembered(as_if_deleted.to_store().remembered)
        self.search.observe_again()
        self._decide()

    def _refuse_own_job(self) -> None:
        """The scheduler would end us with the job, before we had ended anything."""
        for host in filter(is_this_host, self.plan.findings):
            for pid in self.plan.observation.snapshots[host].own:
                found = self.plan.trace.processes[host][pid]
                if not found.tracked_by or found.protected_because is Protection.HOOK:
                    continue
                for target in filter(None, map(self.plan.rules.targets.get, found.runs)):
                    if target.deleted:
                        cause = f"jobwarden is running inside job {target.label}, and deleting that would end it"
                        raise JobwardenError(f"{cause}. Nothing was changed. Run it from outside the job.")

    def _similar_ids(self) -> dict[Selector, list[str]]:
        unknown = [each.selector for each in self.search.selections if not each.rows]
        return {each: self.scheduler.similar_ids(each) for each in unknown[:10] if not self.subjects.targets[each]}

    def _notice(self) -> float:
        running = self._running()
        return min(self.scheduler.notice(running), _LONGEST_NOTICE) if running else 0

    # Act

    def _store(self, notice: float) -> None:
        """Put the evidence on the head's disk before anything destroys it."""
        if self.options.hosts is not None and self.options.leftovers_only:
            return
        known, surveys = self.plan.to_store(), []
        with_members = {finding.subject for host in self.plan.findings for finding in self.plan.to_end(host)}
        for selection in self.search.selections:
            targets = self.subjects.targets[selection.selector]
            hosts = selection.hosts
            if not selection.knows_its_hosts(self.scheduler):
                hosts = self.search.searched or hosts
            if hosts and any(target.deleted or target.subject in with_members for target in targets):
                surveys.append(store.survey_of(self.observer, known, selection.selector, targets, hosts, notice))
        if surveys:
            self.stored += self.head.call("store", records=[survey.encode() for survey in surveys])

    def _act_and_catch(self, notice: float) -> None:
        """From here on things change, so every way out must lead to the report."""
        try:
            self._act(notice)
        except JobwardenError as error:
            self.problems.append(Problem(f"{str(error).rstrip('.')}.{self._what_remains()}"))
        except KeyboardInterrupt:
            self.problems.append(Problem(f"Interrupted.{self._what_remains()}"))
            self.results = self.results._replace(interrupted=True)

    def _what_remains(self) -> str:
        if self.results.hosts:
            return ""
        return " No process was signalled." + (" Run again to finish." if self.queue.deleted else "")

    def _act(self, notice: float) -> None:
        to_delete = self._to_delete()
        if to_delete:
            self._delete([each.selector for each in to_delete], notice)
        self.results = end(
            self.plan, self._hosts_with_work(), self.observer, self.options.grace, self.search.explainer.explain
        )
        if self.results.interrupted:
            return
        self._record_history()
        self._check_scripts()
        self._check_supervisors()
        is_verified = not (self.is_partial or report.problems(self._account()))
        if is_verified:
            self._finish_surveys()
        if to_delete:
            self.queue.settle(self.options.wait, force=self.options.force and is_verified)

    def _delete(self, selectors: Sequence[Selector], notice: float) -> None:
        self.queue.delete(selectors)
        deleted_at = time.monotonic()
        if self.search.follow_late_starters(self.plan.carried_over()):
            self._decide()
            notice = self._notice()
            self._store(notice)
        self._spare_undeleted()
        self._honour_notice(deleted_at + notice)

    def _spare_undeleted(self) -> None:
        """A refused job goes on running. But `force` is for a job whose plain delete cannot work."""
        if self.queue.undeleted and not (self.options.force and self.queue.refusal and self.scheduler.can_force):
            self.plan = self._without(self.queue.undeleted)

    def _without(self, selectors: Sequence[Selector]) -> Plan:
        """The plan for the other jobs alone."""
        dropped = {target.subject for selector in selectors for target in self.subjects.targets[selector]}
        targets = {subject: target for subject, target in self.plan.rules.targets.items() if subject not in dropped}
        self.is_partial = True
        return decide(self.plan.observation._replace(files={}), self.plan.rules._replace(targets=targets))

    def _honour_notice(self, expiry: float) -> None:
        """Signal nothing, on any host, while a job uses the scheduler's warning to save its work."""
        warned = [job for job in self._running() if job.notified and job.run in self.plan.rules.targets]
        if not warned or expiry <= time.monotonic():
            return
        self.observer.wait_for_exit(self._tracked(warned), expiry - time.monotonic())
        # Where we cannot look, only the scheduler can say that the job is over.
        watched = self.plan.findings.keys() - self.fleet.failures.keys()
        if not all(watched.issuperset(job.hosts) for job in warned):
            self.queue.wait(expiry - time.monotonic())

    def _tracked(self, jobs: Sequence[Job]) -> dict[str, list[Identity]]:
        """The jobs' members that the scheduler itself tracks."""
        runs = {job.run for job in jobs}
        tracked: dict[str, list[Identity]] = {}
        for host, findings in self.plan.findings.items():
            for finding in findings:
                is_tracked = self.plan.trace.processes[host][finding.process.pid].tracked_by
                if is_tracked and finding.verdict is Verdict.MEMBER and finding.subject in runs:
                    tracked.setdefault(host, []).append(finding.process.identity)
        return tracked

    def _hosts_with_work(self) -> list[str]:
        """Those with something to end or remove, and those on which a member may have been missed."""
        plan = self.plan
        hosts = {host for host in plan.findings if plan.to_end(host) or plan.files(host)}
        if plan.rules.targets:
            hosts.update(host for host in plan.findings if plan.observation.snapshots[host].vanished)
        if self._to_delete() and plan.rules.targets:
            for selection in self.search.selections:
                hosts.update(plan.findings.keys() & selection.hosts)
        return sorted(hosts)

    def _record_history(self) -> None:
        """The scheduler will forget these runs, and a host that did not answer may still have their processes."""
        now, runs = self.head.now(), []
        deleted = {job.run for each in self._to_delete() if each.selector in self.queue.deleted for job in each.alive}
        for held in self.search.explainer.known_runs:
            is_deleted = held.run in deleted
            runs.append(held._replace(held_until=min(held.held_until, now), over_by=now) if is_deleted else held)
        self.search.explainer.job_history.record(runs, now)

    def _check_scripts(self) -> None:
        """A session's script that outlives the job's processes may be starting more."""
        if not any(target.latest == math.inf for target in self.plan.rules.targets.values()):
            return
        scripts = {host: some for host, some in self.search.scripts.items() if host in self.plan.observation.witnesses}
        identities = {host: [script.identity for script in some] for host, some in scripts.items()}
        gone = self.observer.wait_for_exit(identities, _EXIT_TIME)
        self.fleet.disown(scripts)
        for host, some in scripts.items():
            if some and not gone.get(host):
                which = ", ".join(f"pid {script.pid} ({shorten(script.command, 40)})" for script in some[:3])
                cause = f"the job's script on {host} may still be starting processes: {which}"
                self.problems.append(Problem(f"{cause}. Nothing there is ended; end it, and run again."))

    def _check_supervisors(self) -> None:
        """The supervisor of a job that was over before we began must go once the job's processes have."""
        alive = {job.run for each in self.search.selections for job in each.alive}
        runs = self.subjects.supervised.union(self.plan.rules.targets)

        def should_be_gone(supervisor: Process) -> bool:
            run = supervisor.traits.supervises
            return run in runs and (supervisor.stuck or run not in alive)

        lingering = {host: list(filter(should_be_gone, self._supervisors(host))) for host in self.plan.findings}
        identities = {host: [each.identity for each in some] for host, some in lingering.items()}
        gone = self.observer.wait_for_exit(identities, _EXIT_TIME)
        self.results = self.results._replace(outliving={host: lingering[host] for host in gone if not gone[host]})

    def _supervisors(self, host: str) -> Sequence[Process]:
        """Those that a host has once its part of the plan is done. None are known while it is not."""
        if host in self.results.hosts:
            return self.results.hosts[host].supervisors
        if self.plan.to_end(host):
            return []
        return [each for each in self.plan.observation.snapshots[host].processes if each.traits.supervises]

    def _finish_surveys(self) -> None:
        done = list(self.stored)
        for survey in self.search.surveys:
            is_open = survey.name and not survey.finished and self.options.hosts is None
            is_cleaned = all(target.subject in self.plan.rules.targets for target in survey.targets)
            if is_open and is_cleaned and self.plan.observation.snapshots.keys() >= set(survey.hosts):
                done.append(survey.name)
        if done:
            self.head.call("store", records=[], finish=done)

    # Report

    def _account(self, similar_ids: Mapping[Selector, Sequence[str]] | None = None) -> report.Account:
        return report.Account(
            options=self.options,
            search=self.search,
            subjects=self.subjects,
            plan=self.plan,
            results=self.results,
            users=self.users,
            problems=self.problems,
            similar_ids=similar_ids or {},
            report_only_reason=self.report_only_reason,
        )
