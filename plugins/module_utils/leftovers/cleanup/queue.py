# SPDX-License-Identifier: GPL-3.0-or-later
"""The selected jobs as the scheduler has them: listing them, deleting them, and seeing them go."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...errors import HostError, SchedulerError
from ...hostlist import fold
from ...hosts.fleet import Fleet
from ...schedulers.base import Job, Scheduler, Selector, State, families
from ...text import shorten
from ..targets import on_machines, with_uids

_SELECTORS_PER_DELETE = 2000
# How long a scheduler gets to show a delete in its listing.
_DELETE_PATIENCE = 5
# How long a deleted job gets to leave by itself where the scheduler cannot force it out.
_FORCE_PATIENCE = 10


class Queue:
    def __init__(self, scheduler: Scheduler, fleet: Fleet, selectors: Sequence[Selector]) -> None:
        self.scheduler, self.head, self.fleet = scheduler, scheduler.head, fleet
        self.selectors = selectors
        self.listed_at = 0.0
        self.deleted: set[Selector] = set()  # as far as we know
        self.undeleted: list[Selector] = []  # the job has outlived its delete, or would in a dry run
        self.refusal = ""  # what the scheduler said against a delete
        self.started: set[str] = set()  # numbers of the jobs that the scheduler said were running
        self._families: dict[str, list[Job]] = {}
        self._overdue = ""  # why a job that is still listed is a failure
        self._not_awaited: set[str] = set()  # ids of the jobs that a wait passed over, since they were not deleted

    def refresh(self) -> None:
        """List the jobs again."""
        asked_at = self.head.now()
        jobs = on_machines(with_uids(self.scheduler.jobs(self.selectors), self.head), self.fleet)
        self.listed_at, self._families = asked_at, families(jobs)

    def family(self, selector: Selector) -> list[Job]:
        """Every row of a selector's job number, selected or not."""
        return self._families.get(selector.number, [])

    def alive(self, selector: Selector) -> list[Job]:
        """The selected rows that are alive."""
        return [job for job in self.family(selector) if job.alive and selector.covers(job)]

    def listed(self) -> list[Selector]:
        """The selectors that still have a live row."""
        return [selector for selector in self.selectors if self.alive(selector)]

    def delete(self, selectors: Sequence[Selector]) -> None:
        """Delete, and list again to see which jobs went. A scheduler may refuse one id and still take the others."""
        to_change = self._not_leaving(selectors)
        self._delete_and_list(to_change)
        # A job that was already leaving needs no delete, unless the scheduler has requeued it meanwhile.
        sent = set(to_change)
        if requeued := self._not_leaving([each for each in selectors if each not in sent]):
            self._delete_and_list(requeued)
        # Some schedulers take a moment, and scancel exits 0 for much that it has not done.
        if not (self.refusal and self.scheduler.shows_deletion):
            self._poll(lambda: not self._still_running(selectors), _DELETE_PATIENCE)
        self.undeleted = self._still_running(selectors)
        self.deleted.difference_update(self.undeleted)

    def foresee_refusals(self, selectors: Sequence[Selector]) -> None:
        """For a dry run: the deletes that the back end would not send."""
        to_change = self._not_leaving(selectors)
        if to_change and (refusals := self.scheduler.refusals(to_change)):
            self.refusal = next(iter(refusals.values())).rstrip(".")
            self.undeleted = list(refusals)

    def _not_leaving(self, selectors: Sequence[Selector]) -> list[Selector]:
        return [each for each in selectors if not all(job.is_leaving for job in self.alive(each))]

    def _delete_and_list(self, selectors: Sequence[Selector]) -> None:
        try:
            self._send(selectors, "delete", "asked for")
        except SchedulerError as error:
            self.refusal = str(error).rstrip(".")
        self.refresh()

    def _still_running(self, selectors: Sequence[Selector]) -> list[Selector]:
        if not (self.scheduler.shows_deletion or self.refusal):  # its word that it took the delete is all that we have
            return []
        return [each for each in selectors if any(job.state is not State.ENDING for job in self.alive(each))]

    def why_undeleted(self, dry_run: bool) -> str:
        """For a person, given that there are such jobs."""
        first = self.undeleted[0]
        if self.refusal:
            ids = shorten(", ".join(each.id for each in self.undeleted), 60)
            return f"{self.refusal}. Job {ids} {'would not be' if dry_run else 'was not'} deleted."
        state = self.alive(first)[0].native_state
        return f"{self.scheduler.name} took the delete but still has job {first.id} in state {state}."

    def _send(self, selectors: Sequence[Selector], event: str, why: str) -> None:
        for first in range(0, len(selectors), _SELECTORS_PER_DELETE):
            some = selectors[first : first + _SELECTORS_PER_DELETE]
            self._log(some, event, why)
            # From here on they count as deleted, until a listing says otherwise: the answer may never come.
            self.deleted.update(some)
            try:
                self.started |= self.scheduler.delete(some, event == "force").running
            except SchedulerError as error:
                self._log(some, "refusal", str(error))
                raise

    def _log(self, selectors: Sequence[Selector], event: str, why: str) -> None:
        shared = {**self.head.log_fields, "event": event, "scheduler": self.scheduler.name, "why": why}
        host = self.head.facts.hostname
        entries = [{**shared, "job": each.id, "owner": self.family(each)[0].owner, "host": host} for each in selectors]
        self.head.call("audit", log="audit", entries=entries)

    def wait(self, seconds: float) -> None:
        """Wait for the jobs to leave the queue."""
        self._poll(lambda: set(self.listed()) <= set(self.undeleted), seconds)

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
        if force and self.listed():
            self._force(self.listed(), max(wait, _FORCE_PATIENCE))
        elif wait:
            self.wait(wait)
            self._not_awaited = {each.id for each in self.undeleted}
            self._overdue = f"It did not leave the queue within {wait:g} s."
        listed = set(self.listed())
        self.deleted.update(each for each in self.undeleted if each not in listed)
        self.undeleted = [each for each in self.undeleted if each in listed]

    def _force(self, stuck: Sequence[Selector], seconds: float) -> None:
        deleted = set(self.deleted)
        try:
            self._send(stuck, "force", "its processes are gone and it was still listed")
            self.undeleted = []
            self._overdue = "It was still listed after a forced delete."
        except (SchedulerError, HostError) as error:
            self.deleted, self._overdue = deleted, str(error)
        self.refresh()
        self.wait(seconds)

    def describe(
        self, selector: Selector, before: Sequence[Job], suspects: Callable[[Job], list[str]]
    ) -> dict[str, Any]:
        """One entry of the result's `jobs`. `before` are its rows from before the delete."""
        now = self.alive(selector)
        ending = [job for job in now if job.state is State.ENDING]
        held_by = [host for job in ending for host in suspects(job) or self.scheduler.holders(job)]
        return {
            **describe(selector, before),
            "deleted": selector in self.deleted,
            "listed": bool(now),
            "listed_as": ",".join(dict.fromkeys(job.native_state for job in now)) or None,
            "held_by": list(dict.fromkeys(held_by)),
        }

    def complaints(self, jobs: Sequence[Mapping[str, Any]]) -> list[str]:
        """About jobs that are still listed, if the caller asked to see them go."""
        found = []
        for job in jobs:
            if job["listed"] and self._overdue and job["job"] not in self._not_awaited:
                held_by = f", held by {fold(job['held_by'])}" if job["held_by"] else ""
                found.append(f"job {job['job']} is stuck in {job['listed_as']}{held_by}. {self._overdue}")
        return found


def describe(selector: Selector, rows: Sequence[Job]) -> dict[str, Any]:
    """A selected job as it was found."""
    return {
        "job": selector.id,
        "name": rows[0].name if rows else None,
        "owner": rows[0].owner if rows else None,
        "state": ",".join(dict.fromkeys(job.state.value for job in rows)) or "unlisted",
        "hosts": list(dict.fromkeys(host for job in rows for host in job.hosts)),
    }
