# SPDX-License-Identifier: GPL-3.0-or-later
"""What a cleanup observes: whose the jobs are, which hosts they used, and what those hosts show. It changes nothing."""

from __future__ import annotations

from collections.abc import Sequence

from ...decide.history import HeldRun
from ...decide.observation import Observation
from ...decide.runs import Run
from ...decide.snapshot import Process
from ...decide.stored_survey import StoredSurvey
from ...decide.tracing import Trace, trace
from ...errors import JobwardenError, SchedulerError, SetupError
from ...schedulers.base import Job, Scheduler, Selector, State
from ..explain import Explainer
from ..job_history import merged
from ..observe import Observer, with_evidence_of, with_files_of
from ..targets import Listing, earlier_supervisors
from . import salloc
from .options import CleanupOptions
from .queue import Queue
from .selection import Selection

# A listing of running jobs stays good enough to act on for this long.
_FRESH = 2
# Grid Engine's default load_report_time is 40 s.
_EARLIER_RUN_TIME = 60


class Search:
    def __init__(
        self, options: CleanupOptions, selectors: Sequence[Selector], scheduler: Scheduler, observer: Observer
    ):
        self.options, self.scheduler, self.observer = options, scheduler, observer
        self.head, self.fleet = scheduler.head, observer.fleet
        self.explainer = Explainer(scheduler, observer, options.login_hosts)
        self.past: dict[str, list[HeldRun]] = {}  # by number, of the jobs that the scheduler has forgotten
        self.distrusts_the_past = False
        self.owner = self._owner()
        self.queue = Queue(scheduler, self.fleet, self._owners_jobs() if options.all_jobs else selectors)
        self.observation = Observation()
        self.selections: list[Selection] = []
        self.surveys: list[StoredSurvey] = []
        self.searched: list[str] = []  # all of the scheduler's hosts, if some job's own are not known
        self.visited: set[str] = set()
        self.excluded: set[str] = set()  # by the limit
        self.scripts: dict[str, list[Process]] = {}  # of salloc sessions, by their host

    # Whose jobs, and may the caller touch them?

    def _owner(self) -> int | None:
        """The uid that every job must belong to, if there is one."""
        caller, name = self.head.facts, self.options.owner
        if not name:
            return caller.uid or None
        uid = self.head.uid(name)
        if caller.uid not in (0, uid):
            raise JobwardenError(f"only root can clean {name}'s jobs, and you are {caller.who}")
        return uid

    def _owners_jobs(self) -> list[Selector]:
        """The owner's listed jobs, and those whose cleanup was never finished."""
        uid = self.owner or 0
        jobs = self.scheduler.jobs(owner=self.head.users(uid)[uid])
        listed = [job.number for job in jobs if job.alive or self.options.leftovers_only]
        unfinished = [
            survey.number
            for survey in self.observer.stored_surveys(None)
            if not survey.finished and uid in (target.uid for target in survey.targets)
        ]
        selectors = [self.scheduler.parse_id(text) for text in dict.fromkeys([*listed, *unfinished])]
        return self._not_anothers(selectors) if unfinished else selectors

    def _not_anothers(self, selectors: Sequence[Selector]) -> list[Selector]:
        """An unfinished job's id may be somebody else's by now, and is then none of this cleanup's business."""
        others = {job.number for job in self.scheduler.jobs(selectors) if job.uid != self.owner}
        return [selector for selector in selectors if selector.number not in others]

    def list_jobs(self) -> None:
        """Find out what the selected ids are."""
        self.queue.refresh()
        self._look_up_forgotten_jobs()
        self._recall()

    def _look_up_forgotten_jobs(self) -> None:
        numbers = [selector.number for selector in self.queue.selectors if not self.queue.family(selector)]
        if numbers:
            history = self.explainer.job_history
            runs = [*history.recorded(numbers=numbers), *history.accounted_by_number(numbers)]
            self.past = {}
            for held in merged([], runs, self.queue.listed_at):
                for number in {held.number, held.run.job}:
                    self.past.setdefault(number, []).append(held)

    def _recall(self) -> None:
        self.surveys = self.observer.stored_surveys([selector.number for selector in self.queue.selectors])
        self.observation = with_evidence_of(self.observation, self.surveys)
        self._select()

    def _select(self) -> None:
        own: dict[str, list[StoredSurvey]] = {}
        for survey in self.surveys:
            if survey.name and not (survey.finished and self.distrusts_the_past):
                own.setdefault(survey.number, []).append(survey)
        self.selections = [
            Selection(each, self.queue.family(each), own.get(each.number, ())) for each in self.queue.selectors
        ]
        if self.past and not self.distrusts_the_past:
            self.selections = [
                each.with_history(self.past.get(each.selector.number, ()), self.owner) for each in self.selections
            ]
        for selection in self.selections:
            self._refuse_anothers(selection)

    def _refuse_anothers(self, selection: Selection) -> None:
        for uid in selection.uids:
            if uid is not None and self.owner not in (None, uid):
                whose = f"job {selection.selector.id} belongs to {self.head.users(uid)[uid]}"
                raise JobwardenError(f"{whose}, not to {self.options.owner or 'you'}. Nothing was changed.")

    # Observe

    def observe(self) -> None:
        """Survey the jobs' hosts. Raises if it would not be safe to go on."""
        self._survey_until_steady()
        if self.options.unattended and not self.options.dry_run and self._wait_for_earlier_runs():
            self.visited.clear()
            self._survey_until_steady()
        self._recall()  # someone else's cleanup may have stored a survey, and deleted the job, since we began
        self._refuse_to_lose_evidence()
        self._refuse_hidden_jobs()
        over = {each.selector.number for each in self.selections if not (self.options.leftovers_only and each.alive)}
        self.observation = with_files_of(self.observation, [each for each in self.surveys if each.number in over])

    def observe_again(self) -> None:
        """The same, on the hosts that were surveyed already too."""
        self.visited.clear()
        self.observe()

    def explained(self) -> tuple[Observation, Trace]:
        """The observation with what the births of its processes say, and its trace."""
        self._tell_explainer()
        observation, traced = self.explainer.explain(self.observation, trace(self.observation), self._uids())
        if self._wait_for_accounts():
            self._tell_explainer()
            observation, traced = self.explainer.explain(self.observation, trace(self.observation), self._uids())
        return observation, traced

    def _tell_explainer(self) -> None:
        explainer, rows = self.explainer, self._rows()
        past = [held for each in self.selections for held in each.past]
        explainer.known_runs = [*explainer.job_history.of_listing(rows, self.queue.listed_at), *past]
        alive = {job.run for job in self._alive()} if self.options.leftovers_only else set()
        explainer.selected = frozenset({held.run for held in explainer.known_runs} - alive)
        # A listed job that has run only once has all of its history in its row.
        is_all_listed = all(each.rows for each in self.selections)
        explainer.asks_accounts = not is_all_listed or any(job.has_run_before for job in rows)
        explainer.reads_sources = self.options.hosts is not None

    def _wait_for_accounts(self) -> bool:
        """For the jobs that nothing knows yet, if a verdict hangs on their times. Returns whether there is news."""
        explainer = self.explainer
        if not explainer.undated and all(each.found.evidence for each in explainer.without_history):
            return False
        if not explainer.job_history.wait_for_accounts({each.number for each in self._unknown_jobs()}):
            return False
        self._look_up_forgotten_jobs()
        self._select()
        return True

    def _unknown_jobs(self) -> list[Selector]:
        return [each.selector for each in self.selections if not (each.family or each.selector.number in self.past)]

    def search_everywhere(self) -> bool:
        """For when nothing was found where records sent us: they may be of an earlier job with the same id.

        Returns whether there was anywhere else to look.
        """
        by_record = [each for each in self.selections if not each.family and (each.past or each.surveys)]
        if self.options.hosts is not None or all(map(self._is_vouched_for, by_record)):
            return False
        self.distrusts_the_past = True
        self._select()
        self.observe_again()
        return True

    def _is_vouched_for(self, selection: Selection) -> bool:
        """The accounts have the latest job of an id. An unfinished cleanup is of the job that is meant."""
        is_accounted = selection.selector.number in self.explainer.job_history.accounted_numbers
        return is_accounted or any(not survey.finished for survey in selection.surveys)

    def _refuse_to_lose_evidence(self) -> None:
        """A host that an admin can make answer has evidence that a delete would destroy."""
        for error in self.fleet.failures.values():
            if isinstance(error, SetupError) and not self.options.leftovers_only:
                raise JobwardenError(f"{str(error).rstrip('.')}. Nothing was changed.")

    def _refuse_hidden_jobs(self) -> None:
        """A job that is hidden from root would pass for one that is over. Users are always shown their own."""
        unlisted = [each.selector.id for each in self.selections if not each.family]
        if unlisted and self.head.facts.uid == 0 and not self.scheduler.sees_every_job():
            cause = f"job {unlisted[0]} is not listed, but {self.scheduler.name} hides other users' jobs from root"
            raise SchedulerError(f"{cause}. Nothing was changed. Run this as the job's owner.")

    def _survey_until_steady(self) -> None:
        """List again after a survey unless nothing can have changed: a job may start while we look."""
        for _ in range(3):
            hosts = self._new_hosts()
            if not hosts:
                return
            self._survey(hosts)
            if self._is_listing_still_good():
                return
            self.queue.refresh()
            self._select()

    def _is_listing_still_good(self) -> bool:
        all_run = all(each.alive and all(job.hosts for job in each.alive) for each in self.selections)
        return all_run and not self.options.leftovers_only and self.head.now() - self.queue.listed_at < _FRESH

    def _wait_for_earlier_runs(self) -> bool:
        """Grid Engine lists a job as requeued before it ends the earlier run, and no second event will come."""
        listing = Listing(self._alive())
        supervisors = {host: earlier_supervisors(each, listing) for host, each in self.observation.snapshots.items()}
        self.observer.wait_for_exit(supervisors, _EARLIER_RUN_TIME)
        return any(supervisors.values())

    def _rows(self) -> list[Job]:
        return [job for each in self.selections for job in each.rows]

    def _alive(self) -> list[Job]:
        return [job for each in self.selections for job in each.alive]

    def _new_hosts(self) -> list[str]:
        """The hosts that are to be surveyed and have not been yet."""
        hosts = self._hosts_to_clean()
        self.excluded.update(host for host in hosts if not self.fleet.may_signal(host))
        wanted = [*(host for host in hosts if host not in self.excluded), *self._hosts_of_scripts()]
        return [host for host in dict.fromkeys(wanted) if host not in self.visited]

    def _hosts_of_scripts(self) -> list[str]:
        """The jobs' first hosts, which are read even where nothing is to be ended."""
        running = [job for job in self._alive() if job.hosts]
        if self.options.hosts is None or not self.options.leftovers_only:
            return [job.hosts[0] for job in running]  # only these can tie the other hosts' ranks to their job
        # Only the supervisor of a requeued job's new run can confirm when that run began.
        return [job.hosts[0] for job in running if job.restarts and self._may_read(job.hosts[0])]

    def _may_read(self, host: str) -> bool:
        return self.options.unattended or self.fleet.may_signal(host)

    def _hosts_to_clean(self) -> list[str]:
        own = self.fleet.machines(host for each in self.selections for host in each.hosts)
        self.fleet.require(self.fleet.machines(host for each in self.selections for host in each.ran_on))
        if self.options.hosts is not None:
            named = self.fleet.machines(self.options.hosts)
            self.fleet.require(named)
            # A job that is deleted is cleaned wherever it runs, whichever hosts are named.
            return named if self.options.leftovers_only else [*own, *named]
        if not self.searched and not all(each.knows_its_hosts(self.scheduler) for each in self.selections):
            self.searched = self.fleet.everywhere()
        return [*own, *self.searched]

    def _uids(self) -> set[int] | None:
        """Whose processes to look at; None for everyone's."""
        if self.owner is not None:
            return {self.owner}
        uids = {uid for each in self.selections for uid in each.uids or [None]}
        return None if None in uids else {uid for uid in uids if uid is not None}

    def _survey(self, hosts: Sequence[str]) -> None:
        self.visited.update(hosts)
        sessions = self._new_sessions()
        observation = self.observer.survey(self.observation, [*hosts, *sessions], self._uids(), with_files=True)
        self.observation = observation._replace(witnesses=observation.witnesses.difference(hosts).union(sessions))
        for error in self.fleet.disown(sessions):
            self.observer.notes.append(f"{error}. A job's session runs there, so what it started by ssh may remain.")
        for host in sessions.keys() & observation.snapshots.keys():
            self._keep_only_session(host, sessions[host])

    def _new_sessions(self) -> dict[str, set[Run]]:
        """The login nodes on which selected jobs have their script or shell."""
        found: dict[str, set[Run]] = {}
        if self.options.hosts is None or not self.options.leftovers_only:
            for job in self._rows():
                if job.session and job.session not in self.visited:
                    found.setdefault(job.session, set()).add(job.run)
        return found

    def _keep_only_session(self, host: str, runs: set[Run]) -> None:
        snapshot = self.observation.snapshots[host]
        view = salloc.view(snapshot, runs)
        self.scripts[host] = salloc.scripts(snapshot, runs)
        self.observation = self.observation.with_snapshots({host: view})
        if any(process.pid not in snapshot.own for process in view.processes):
            self.observer.notes.append(f"A job's session is on {host}. Nothing outside its hosts is ended.")

    # After the delete

    def follow_late_starters(self, known: Observation) -> bool:
        """Survey the hosts of jobs that began between our last listing and the delete. Returns whether any did."""
        late = [self._follow(index) for index in range(len(self.selections))]
        if any(late):
            self.observation = known
            self.visited.clear()  # look again where we looked before they started
            self._survey(self._new_hosts())
        return any(late)

    def _follow(self, index: int) -> bool:
        before = self.selections[index]
        family = {job.run: job for job in before.family}
        now = [job for job in self.queue.family(before.selector) if job.hosts and before.selector.covers(job)]
        fresh = [job for job in now if _is_new(job, family.get(job.run))]
        if self._came_and_went(before, now) or not all(map(self.scheduler.lists_every_host, fresh)):
            self.searched = self.searched or self.fleet.everywhere()
        # They count as running, as they were when they were deleted: ending them is our doing.
        family.update({job.run: job._replace(state=State.RUNNING) for job in fresh})
        self.selections[index] = before._replace(family=list(family.values()))
        return bool(fresh) or self._came_and_went(before, now)

    def _came_and_went(self, before: Selection, now: Sequence[Job]) -> bool:
        had_started = any(job.hosts for job in before.alive)
        return before.selector.number in self.queue.started and not had_started and not now


def _is_new(job: Job, before: Job | None) -> bool:
    return before is None or not set(job.hosts) <= set(before.hosts)
