# SPDX-License-Identifier: GPL-3.0-or-later
"""One id that a person asked to have cleaned, matched with the scheduler's listing and the stored surveys."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...decide.rules import Target
from ...decide.runs import Run
from ...decide.stored_survey import StoredSurvey
from ...schedulers.base import Job, Scheduler, Selector


class Selection(NamedTuple):
    selector: Selector
    family: Sequence[Job]  # every row of its job number, selected or not
    surveys: Sequence[StoredSurvey] = ()  # those that the caller stored

    @property
    def rows(self) -> list[Job]:
        """The selected rows."""
        return [job for job in self.family if self.selector.covers(job)]

    @property
    def alive(self) -> list[Job]:
        """The selected rows that are alive."""
        return [job for job in self.rows if job.alive]

    @property
    def hosts(self) -> list[str]:
        """Those that it is known to have run on, and those that an earlier cleanup searched for it."""
        stored = [host for survey in self.surveys if self._concerns(survey) for host in survey.hosts]
        return list(dict.fromkeys([*(host for job in self.rows for host in job.hosts), *stored]))

    @property
    def ran_on(self) -> set[str]:
        """Only those that it is known to have run on."""
        found = {host for job in self.rows for host in job.hosts}
        for survey in filter(self._concerns, self.surveys):
            found.update(set(survey.hosts).difference(survey.searched))
        return found

    @property
    def stored_targets(self) -> dict[Run, Target]:
        """The selected runs as stored surveys have them."""
        return {
            target.subject: target
            for survey in self.surveys
            for target in survey.targets
            if isinstance(target.subject, Run) and (self._includes(survey) or self.selector.names(target.subject))
        }

    @property
    def uids(self) -> set[int | None]:
        """Its owner, as far as that is known."""
        return {job.uid for job in self.rows} or {target.uid for target in self.stored_targets.values()}

    def _includes(self, survey: StoredSurvey) -> bool:
        return self.selector.id in (survey.selector, survey.number)

    def _concerns(self, survey: StoredSurvey) -> bool:
        return self._includes(survey) or survey.selector == self.selector.number

    def knows_its_hosts(self, scheduler: Scheduler) -> bool:
        """If not, all of the scheduler's hosts have to be searched."""
        rows, selector = self.rows, self.selector
        if not rows or not all(map(scheduler.lists_every_host, rows)):
            return any(survey.selector in (selector.id, selector.number) for survey in self.surveys)
        if any(job.has_run_before for job in rows):
            return False
        is_array = rows[0].tasks and selector.number == rows[0].number
        if is_array and sum(map(len, selector.tasks)) != 1:
            return scheduler.lists_every_task(self.family)
        return True
