# SPDX-License-Identifier: GPL-3.0-or-later
"""How a job ended, put together from the scheduler's rows and the notes of the job's own script."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping, Sequence

from ..errors import SchedulerError
from ..schedulers.base import Ending, Job, Outcome, Scheduler, Selector, families
from . import receipts
from .receipts import Receipt

# A listed job that is this much younger than our receipt has been given the id again.
_CLOCKS_AGREE_WITHIN = 3600
_ASKED_SINGLY = 20
_VAGUE = (Ending(Outcome.KILLED), Ending(Outcome.UNKNOWN))
_BADNESS = {outcome: rank for rank, outcome in enumerate(Outcome)}


class Trail:
    """All that is known of one selected job. Schedulers forget, so it is gathered as it goes by."""

    def __init__(self, scheduler: Scheduler, selector: Selector) -> None:
        self.scheduler, self.selector = scheduler, selector
        self.receipt: Receipt | None = receipts.find(scheduler.name, selector.number)
        self.alive: list[Job] = []
        self.last: Job | None = None
        self._told: dict[object, Ending] = {}  # by task
        self._seen: set[object] = set()
        self._whole = True
        self._was_listed = False

    def observe(self, family: Sequence[Job]) -> None:
        rows = [job for job in family if self.selector.covers(job)]
        if rows and not self.last:
            if self.receipt and (rows[0].submitted or 0) > self.receipt.submitted + _CLOCKS_AGREE_WITHIN:
                self.receipt = None
            # Tasks that ended before we first looked may have failed.
            whole_array = rows[0].tasks and not self.selector.tasks and self.selector.number == rows[0].number
            self._whole = bool(self.receipt) or not whole_array or self.scheduler.lists_every_task(family)
        self._was_listed |= bool(rows)
        self.alive = [job for job in rows if job.alive]
        self._take(rows)

    def _take(self, rows: Iterable[Job]) -> None:
        for job in rows:
            self.last = job
            for task in self._tasks(job):
                self._seen.add(task)
                if job.ending:
                    self._told[task] = job.ending
                elif job.alive:  # requeued
                    self._told.pop(task, None)

    def _tasks(self, job: Job) -> Iterable[object]:
        if job.tasks:
            return [task for span in job.tasks for task in span if self._selects(task)]
        return [None if self.receipt or job.id == job.number else job.id]

    def _selects(self, task: int | None) -> bool:
        return not self.selector.tasks or any(task in span for span in self.selector.tasks if task is not None)

    def hear_history(self, family: Sequence[Job]) -> None:
        rows = [job for job in family if job.ending and self.selector.covers(job)]
        self._whole = self._whole or bool(rows)
        self._take(rows)

    def endings(self) -> dict[object, Ending | None]:
        """By task. None where nothing says yet."""
        if not self.receipt:
            is_whole = self._whole and not (self.selector.tasks and self._seen and self._may_lack_tasks())
            return {**{task: self._told.get(task) for task in self._seen}, **({} if is_whole else {"": None})}
        tasks = filter(self._selects, self.receipt.indices())
        return {task: _merged(self._told.get(task), self.receipt.ending(task)) for task in tasks}

    def is_certain(self) -> bool:
        """Whether neither the accounts nor a slow file server could add to it."""
        endings = self.endings().values()
        return bool(endings) and all(each and each not in _VAGUE for each in endings) and not self._may_lack_tasks()

    def _may_lack_tasks(self) -> bool:
        """Whether only late accounts know of this array. They do not say how many tasks it had."""
        if self.receipt or self._was_listed or not self.scheduler.accounts_delay:
            return False
        if self.selector.tasks:
            return len(self._seen) < sum(map(len, self.selector.tasks))
        return any(isinstance(task, int) for task in self._seen)

    def expects_accounts(self) -> bool:
        """Whether they are worth waiting for: nothing else can tell, or the job may have run out of time."""
        if not self.receipt:
            # Grid Engine forgets a job at once, so a short one may have gone before we first looked.
            may_have_run = self.last is not None or self.scheduler.accounts_delay > 0
            return may_have_run and not self.is_certain()
        overdue = 0 < self.receipt.walltime <= time.time() - self.receipt.submitted
        return overdue and Ending(Outcome.KILLED) in self.endings().values()

    def verdict(self) -> tuple[Ending, Mapping[object, Ending]] | None:
        """The worst ending, and each task's. None for a job of which there is no trace."""
        silent = Ending(Outcome.CANCELLED if self.receipt and self.receipt.is_in_sight() else Outcome.UNKNOWN)
        endings = {task: ending or silent for task, ending in self.endings().items()}
        return (max(endings.values(), key=lambda each: _BADNESS[each.outcome]), endings) if endings else None


def _merged(told: Ending | None, noted: Ending | None) -> Ending | None:
    """The scheduler knows best why a job was stopped, and the script what the command returned."""
    if not told or not noted or noted.exit_status is None:
        return told or noted
    if told.outcome is Outcome.FAILED and noted.outcome is Outcome.COMPLETED:
        return told
    stopped = told.outcome in (Outcome.CANCELLED, Outcome.KILLED, Outcome.TIMEOUT)
    return Ending(told.outcome, noted.exit_status) if stopped else noted


def consult_history(scheduler: Scheduler, trails: Sequence[Trail]) -> None:
    """Ask the accounts about the jobs whose endings are in doubt."""
    doubtful = [trail for trail in trails if not trail.is_certain()]
    if doubtful and not _hear_history(scheduler, doubtful) and 1 < len(doubtful) <= _ASKED_SINGLY:
        # One id that the scheduler does not know can fail the query for all.
        for trail in doubtful:
            _hear_history(scheduler, [trail])


def _hear_history(scheduler: Scheduler, trails: Sequence[Trail]) -> bool:
    try:
        found = families(scheduler.history([trail.selector for trail in trails]))
    except SchedulerError:  # many sites keep no accounts
        return False
    for trail in trails:
        trail.hear_history(found.get(trail.selector.number, ()))
    return True
