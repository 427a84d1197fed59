# SPDX-License-Identifier: GPL-3.0-or-later
"""The selected jobs as the scheduler has them: listing them, deleting them, and seeing them go."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...errors import HostError, SchedulerError
from ...hostlist import fold
from ...hosts.head import Head
from ...schedulers.base import Job, Scheduler, Selector, State, families

_SELECTORS_PER_DELETE = 2000
# How long a deleted job gets to leave by itself where the scheduler cannot force it out.
_FORCE_PATIENCE = 10


class Queue:
    def __init__(self, scheduler: Scheduler, selectors: Sequence[Selector]) -> None:
        self.scheduler = scheduler
        self.head = scheduler.head
        self.selectors = selectors
        self.listed_at = 0.0
        self.deleted: set[Selector] = set()
        self._families: dict[str, list[Job]] = {}
        self._overdue = ""  # why a job that is still listed is a failure

    def refresh(self) -> None:
        asked_at = self.head.now()
        jobs = with_uids(self.scheduler.jobs(self.selectors), self.head)
        self.listed_at, self._families = asked_at, families(jobs)

    def family(self, selector: Selector) -> list[Job]:
        return self._families.get(selector.number, [])

    def alive(self, selector: Selector) -> list[Job]:
        return [job for job in self.family(selector) if job.alive and selector.covers(job)]

    def delete(self, selectors: Sequence[Selector]) -> frozenset[str]:
        """Delete, and see that it took. Returns the numbers of the jobs that the scheduler says were running."""
        undeleted = [s for s in selectors if not all(job.is_leaving for job in self.alive(s))]
        try:
            started = self._send(selectors, force=False)
            self.deleted.update(undeleted)
            self.refresh()
            # Some schedulers take a moment, and scancel exits 0 for much that it has not done.
            if self._still_running(selectors):
                self._poll(lambda: not self._still_running(selectors), 5)
        except (SchedulerError, HostError) as error:
            raise SchedulerError(f"{str(error).rstrip('.')}. No process was signalled.") from None
        if kept := self._still_running(selectors):
            self.deleted.difference_update(kept)
            state = self.alive(kept[0])[0].native_state
            cause = f"{self.scheduler.name} took the delete but still has job {kept[0].id} in state {state}"
            raise SchedulerError(f"{cause}. No process was signalled.")
        return started

    def _still_running(self, selectors: Sequence[Selector]) -> list[Selector]:
        if not self.scheduler.shows_deletion:
            return []
        return [s for s in selectors if any(job.state is not State.ENDING for job in self.alive(s))]

    def _send(self, selectors: Sequence[Selector], force: bool) -> frozenset[str]:
        started: frozenset[str] = frozenset()
        for first in range(0, len(selectors), _SELECTORS_PER_DELETE):
            some = selectors[first : first + _SELECTORS_PER_DELETE]
            why = "its processes are gone and it was still listed" if force else "asked for"
            self._log(some, "force" if force else "delete", why)
            try:
                started |= self.scheduler.delete(some, force).running
            except SchedulerError as error:
                self._log(some, "refusal", str(error))
                raise
        return started

    def _log(self, selectors: Sequence[Selector], event: str, why: str) -> None:
        shared = {"event": event, "who": self.head.facts.who, "scheduler": self.scheduler.name}
        entries = [
            {**shared, "job": s.id, "owner": self.family(s)[0].owner, "host": self.head.facts.hostname, "why": why}
            for s in selectors
        ]
        self.head.call("audit", log="audit", entries=entries)

    def listed(self) -> list[Selector]:
        return [selector for selector in self.selectors if self.alive(selector)]

    def wait(self, seconds: float) -> None:
        """Wait for the jobs to leave the queue."""
        self._poll(lambda: not self.listed(), seconds)

    def _poll(self, done: Callable[[], bool], seconds: float) -> None:
        end, pause = time.monotonic() + seconds, 0.1
        while not done() and (left := end - time.monotonic()) > 0:
            time.sleep(min(pause, left))
            pause = min(1.5 * pause, 2)
            self.refresh()

    def settle(self, wait: float, force: bool) -> None:
        """Bring the listing up to date once the processes are gone, waiting or forcing as asked."""
        if self.listed():
            self.refresh()
        if force and (stuck := self.listed()):
            try:
                self._send(stuck, force=True)
                self.deleted.update(stuck)
                self._overdue = "It was still listed after a forced delete."
            except SchedulerError as error:
                self._overdue = str(error)
            self.refresh()
            self.wait(max(wait, _FORCE_PATIENCE))
        elif wait:
            self.wait(wait)
            self._overdue = f"It did not leave the queue within {wait:g} s."

    def describe(
        self, selector: Selector, before: Sequence[Job], suspects: Callable[[Job], list[str]]
    ) -> dict[str, Any]:
        """One entry of the result's `jobs`. `before` are its rows from before the delete."""
        now = self.alive(selector)
        ending = [job for job in now if job.state is State.ENDING]
        held_by = [host for job in ending for host in suspects(job) or self.scheduler.holders(job)]
        return {
            "job": selector.id,
            "name": before[0].name if before else None,
            "owner": before[0].owner if before else None,
            "state": _states(before),
            "hosts": list(dict.fromkeys(host for job in before for host in job.hosts)),
            "deleted": selector in self.deleted,
            "listed": bool(now),
            "listed_as": ",".join(dict.fromkeys(job.native_state for job in now)) or None,
            "held_by": list(dict.fromkeys(held_by)),
        }

    def complaints(self, jobs: Sequence[Mapping[str, Any]]) -> list[str]:
        return [
            f"job {job['job']} is stuck in {job['listed_as']}"
            + (f", held by {fold(job['held_by'])}" if job["held_by"] else "")
            + f". {self._overdue}"
            for job in jobs
            if job["listed"] and self._overdue
        ]


def with_uids(jobs: Sequence[Job], head: Head) -> list[Job]:
    """Fill in the uids that the scheduler does not give."""
    names = {job.owner for job in jobs if job.uid is None}
    uids = head.uids(*names) if names else {}
    return [job._replace(uid=uids[job.owner]) if job.uid is None else job for job in jobs]


def _states(jobs: Sequence[Job]) -> str:
    return ",".join(dict.fromkeys(job.state.value for job in jobs)) or "unlisted"
