# SPDX-License-Identifier: GPL-3.0-or-later
"""What a person asked to have cleaned, matched with the scheduler's listing and the stored surveys."""

from __future__ import annotations

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...decide.runs import Run
from ...decide.verdicts import Target
from ...node import marks
from ...node.stored_surveys import Record
from ...schedulers.base import Job, Scheduler, Selector, State
from .. import targets
from ..targets import Sighting


class Selection(NamedTuple):
    selector: Selector
    family: Sequence[Job]  # every row of its job number, selected or not
    records: Sequence[Record]  # the caller's own

    @property
    def rows(self) -> list[Job]:
        return [job for job in self.family if self.selector.covers(job)]

    @property
    def alive(self) -> list[Job]:
        return [job for job in self.rows if job.alive]

    @property
    def hosts(self) -> list[str]:
        """Those that it is known to have run on."""
        stored = [host for record in self.records if self._concerns(record) for host in record.hosts]
        return list(dict.fromkeys([*(host for job in self.rows for host in job.hosts), *stored]))

    @property
    def stored_targets(self) -> dict[Run, Target]:
        return {
            target.run: target
            for record in self.records
            for target in record.targets
            if self._includes(record) or self.selector.names(target.run)
        }

    @property
    def uids(self) -> set[int | None]:
        """Its owner, as far as that is known."""
        return {job.uid for job in self.rows} or {target.uid for target in self.stored_targets.values()}

    def _includes(self, record: Record) -> bool:
        return self.selector.id in (record.selector, record.number)

    def _concerns(self, record: Record) -> bool:
        return self._includes(record) or record.selector == self.selector.number

    def knows_its_hosts(self, scheduler: Scheduler) -> bool:
        """If not, all of the scheduler's hosts have to be searched."""
        rows = self.rows
        if not all(map(scheduler.lists_every_host, rows)) or not rows:
            return any(record.selector in (self.selector.id, self.selector.number) for record in self.records)
        if any(job.has_run_before for job in rows):
            return False
        if not rows[0].tasks or self.selector.number != rows[0].number or sum(map(len, self.selector.tasks)) == 1:
            return True
        return scheduler.lists_every_task(self.family)

    def _has_component(self, seen: Sighting) -> bool:
        parts = [part for part in seen.arrays if part.task.startswith("+")]
        return any(self.selector.id in (part.job, part.job + part.task) for part in parts)

    def may_have_been(self, seen: Sighting) -> bool:
        """Whether a run's variables name a selected task that is no longer listed.

        That is no proof: a job that the task submitted has them too.
        """
        tasks = [task for task in seen.arrays if self.selector.names(task) and task.task.isdecimal()]
        return any(all(int(task.task) not in some for job in self.family for some in job.tasks) for task in tasks)

    def is_starting(self, run: Run, seen: Sighting, surveyed: Container[str]) -> bool:
        """Whether a requeued run has processes, and its first host does not yet show the supervisor that dates them."""
        rows = [job for job in self.rows if job.run == run and job.restarts and job.state is State.RUNNING]
        awaited = any(job.hosts and job.hosts[0] in surveyed for job in rows)
        has_supervisors = any(each.supervisors for each in marks.ALL if each.scheduler == run.scheduler)
        return awaited and has_supervisors and bool(seen.uids) and seen.kept_since == math.inf

    def targets(
        self, seen: Mapping[Run, Sighting], deleting: bool, owner: int | None, listed_at: float
    ) -> list[Target]:
        """`seen` holds this cluster's runs, and `owner` is whose a job must be if the scheduler has forgotten it."""
        # Slurm lists an array's waiting tasks under the raw id of the last, which may not have been selected.
        listed = [job.run for job in self.rows if not self.selector.tasks or sum(map(len, job.tasks)) == 1]
        stored = self.stored_targets
        rows = targets.Rows(self.family)
        owner = next((job.uid for job in self.family), owner)
        found = []
        named = [run for run, its in seen.items() if self.selector.names(run) or self._has_component(its)]
        for run in dict.fromkeys([*listed, *stored, *named]):
            job, sighting = rows.find(run), seen.get(run) or Sighting()
            if deleting and (job is None or self.selector.covers(job)):
                target = targets.whole(run, job, sighting)
                target = target._replace(deleted=bool(job and job.alive) or sighting.kept_since < math.inf)
            elif leftovers := targets.leftovers(run, job, sighting, listed_at):
                target = leftovers
            else:
                continue
            found.append(target if job else targets.recalled(target, stored.get(run), owner))
        return found


def sightings_for(selections: Sequence[Selection], seen: Mapping[Run, Sighting]) -> Iterator[dict[Run, Sighting]]:
    """For each selection, the sightings that could concern it."""
    by_number: dict[str, list[Run]] = {}
    for run, sighting in seen.items():
        for number in {run.job, *(array.job for array in sighting.arrays)}:
            by_number.setdefault(number, []).append(run)
    for each in selections:
        numbers = {
            each.selector.number,
            *(run.job for run in (*(job.run for job in each.family), *each.stored_targets)),
        }
        yield {run: seen[run] for number in numbers for run in by_number.get(number, ())}
