# SPDX-License-Identifier: GPL-3.0-or-later
"""Jobs that only a person can move on, and those that wait for them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..schedulers.base import NEVER_SATISFIED, Job, Outcome, Scheduler, Selector, State, families
from . import endings
from .endings import Trail


class Obstacles:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._after: dict[str, tuple[Selector, ...]] = {}  # by id
        self._described: set[Selector] = set()
        self._stuck: set[str] = set()  # ids
        self._required: dict[Selector, Trail] = {}  # the jobs that others need to succeed
        self._failed: set[Selector] = set()
        self._judged: set[Selector] = set()

    def look(self, trails: Sequence[Trail]) -> list[Job]:
        """One query, for the jobs and those that they are known to wait for."""
        earlier = [selector for selectors in self._after.values() for selector in selectors]
        wanted = list(dict.fromkeys([*(trail.selector for trail in trails), *earlier, *self._required]))
        # The first look at a job is the thorough one: it cannot take a hidden job for a finished one.
        jobs = (self._scheduler.poll if self._described.issuperset(wanted) else self._scheduler.describe)(wanted)
        self._described.update(wanted)
        alive = [job for job in jobs if job.alive]
        self._after = {job.id: self._awaited(job) for job in alive}
        self._judge_required(jobs)
        stuck = [job for job in alive if _needs_a_person(job) or self.failed_dependencies(job)]
        self._stuck = {job.id for job in self._with_followers(stuck, alive)}
        for job in alive:
            for selector in map(self._scheduler.parse_id, job.after_ok):
                if selector not in self._required:
                    self._required[selector] = Trail(self._scheduler, selector)
        return jobs

    def failed_dependencies(self, job: Job) -> list[str]:
        """Those that it needs to succeed and that did not. Some schedulers let it wait for ever without a word."""
        if job.state not in (State.PENDING, State.HELD):
            return []
        return [text for text in job.after_ok if self._scheduler.parse_id(text) in self._failed]

    def _judge_required(self, jobs: Sequence[Job]) -> None:
        by_number = families(jobs)
        for trail in self._required.values():
            trail.observe(by_number.get(trail.selector.number, ()))
        over = {selector: trail for selector, trail in self._required.items() if not trail.alive}
        endings.consult_history(self._scheduler, [over[selector] for selector in over.keys() - self._judged])
        self._judged = set(over)
        self._failed = {selector for selector, trail in over.items() if _has_failed(trail)}

    def stop(self, trail: Trail) -> bool:
        return all(job.id in self._stuck for job in trail.alive)

    def _awaited(self, job: Job) -> tuple[Selector, ...]:
        # Only Grid Engine's thorough listing names them, and it holds a job for as long as there are any.
        remembered = self._after.get(job.id, ()) if job.native_state == "hqw" else ()
        return tuple(map(self._scheduler.parse_id, (*job.after, *job.after_ok))) or remembered

    def _with_followers(self, stuck: Iterable[Job], jobs: Sequence[Job]) -> Iterable[Job]:
        followers: dict[str, list[tuple[Selector, Job]]] = {}
        for job in jobs:
            for selector in self._after[job.id]:
                followers.setdefault(selector.number, []).append((selector, job))
        found: dict[str, Job] = {}
        waiting = list(stuck)
        while waiting:
            if (job := waiting.pop()).id not in found:
                found[job.id] = job
                waiting += [follower for selector, follower in followers.get(job.number, ()) if selector.covers(job)]
        return found.values()


def _needs_a_person(job: Job) -> bool:
    return job.state is State.ERROR or job.reason == NEVER_SATISFIED


def _has_failed(trail: Trail) -> bool:
    """Only a recorded ending counts: a note that is missing may be on its way across a file server."""
    good_or_unclear = (Outcome.COMPLETED, Outcome.UNKNOWN, Outcome.KILLED)
    return any(ending and ending.outcome not in good_or_unclear for ending in trail.endings().values())
