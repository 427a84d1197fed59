# SPDX-License-Identifier: GPL-3.0-or-later
"""Jobs that only a person can move on, and those that wait for them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..schedulers.base import Job, Scheduler, Selector, State
from .endings import Trail


class Obstacles:
    def __init__(self, scheduler: Scheduler) -> None:
        self._parse_id = scheduler.parse_id
        self._after: dict[str, tuple[str, ...]] = {}  # by id
        self._stuck: set[str] = set()  # ids

    def look(self, trails: Sequence[Trail], ask: Callable[[Sequence[Selector]], list[Job]]) -> list[Job]:
        """One query, for the jobs and those that they are known to wait for."""
        earlier = {number for numbers in self._after.values() for number in numbers}
        jobs = ask([*(trail.selector for trail in trails), *map(self._parse_id, sorted(earlier))])
        alive = [job for job in jobs if job.alive]
        # Only Grid Engine's thorough listing names them, and it holds a job for as long as there are any.
        self._after = {
            job.id: job.after or (self._after.get(job.id, ()) if job.native_state == "hqw" else ()) for job in alive
        }
        followers: dict[str, list[Job]] = {}
        for job in alive:
            for number in self._after[job.id]:
                followers.setdefault(number, []).append(job)
        self._stuck.difference_update(job.id for job in jobs)
        stuck = [job for job in alive if job.state is State.ERROR or job.reason == "DependencyNeverSatisfied"]
        while stuck:
            job = stuck.pop()
            self._stuck.add(job.id)
            stuck += followers.pop(job.number, ())
        return jobs

    def stop(self, trail: Trail) -> bool:
        return all(job.id in self._stuck for job in trail.alive)
