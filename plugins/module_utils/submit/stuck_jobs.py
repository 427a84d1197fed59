# SPDX-License-Identifier: GPL-3.0-or-later
"""Jobs that only a person can move on, and those that wait for them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..schedulers.base import Job, Scheduler, Selector, State
from .endings import Trail


class Obstacles:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._after: dict[str, tuple[Selector, ...]] = {}  # by id
        self._described: set[Selector] = set()
        self._stuck: set[str] = set()  # ids

    def look(self, trails: Sequence[Trail]) -> list[Job]:
        """One query, for the jobs and those that they are known to wait for."""
        earlier = [selector for selectors in self._after.values() for selector in selectors]
        wanted = list(dict.fromkeys([*(trail.selector for trail in trails), *earlier]))
        # The first look at a job is the thorough one: it cannot take a hidden job for a finished one.
        jobs = (self._scheduler.poll if self._described.issuperset(wanted) else self._scheduler.describe)(wanted)
        self._described.update(wanted)
        alive = [job for job in jobs if job.alive]
        self._after = {job.id: self._awaited(job) for job in alive}
        self._stuck = {job.id for job in self._with_followers(filter(_needs_a_person, alive), alive)}
        return jobs

    def stop(self, trail: Trail) -> bool:
        return all(job.id in self._stuck for job in trail.alive)

    def _awaited(self, job: Job) -> tuple[Selector, ...]:
        # Only Grid Engine's thorough listing names them, and it holds a job for as long as there are any.
        remembered = self._after.get(job.id, ()) if job.native_state == "hqw" else ()
        return tuple(map(self._scheduler.parse_id, job.after)) or remembered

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
    return job.state is State.ERROR or job.reason == "DependencyNeverSatisfied"
