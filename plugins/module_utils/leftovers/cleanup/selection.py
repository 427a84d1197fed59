# SPDX-License-Identifier: GPL-3.0-or-later
"""One id that a person asked to have cleaned, matched with the scheduler's listing and the stored surveys."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...decide.history import HeldRun
from ...decide.rules import Target
from ...decide.runs import Run
from ...decide.stored_survey import StoredSurvey
from ...schedulers.base import Job, Scheduler, Selector


class Selection(NamedTuple):
    selector: Selector
    family: Sequence[Job]  # every row of its job number, selected or not
    surveys: Sequence[StoredSurvey] = ()  # those that the caller stored
    past: Sequence[HeldRun] = ()  # the selected runs as history has them, if the scheduler has forgotten the job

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
        stored += [host for held in self.past for host in held.hosts]
        return list(dict.fromkeys([*(host for job in self.rows for host in job.hosts), *stored]))

    @property
    def ran_on(self) -> set[str]:
        """Only those that it is known to have run on."""
        found = {host for job in self.rows for host in job.hosts}
        found.update(host for held in self.past for host in held.hosts)
        for survey in filter(self._concerns, self.surveys):
            found.update(set(survey.hosts).difference(survey.searched))
        return found

    @property
    def stored_targets(self) -> dict[Run, Target]:
        """The selected runs as stored surveys and history have them."""
        found = {}
        for held in sorted(self.past, key=lambda held: held.started, reverse=True):
            found[held.run] = Target(held.run, held.label, held.uid)
        for survey in self.surveys:
            for target in survey.targets:
                if isinstance(target.subject, Run) and (self._includes(survey) or self.selector.names(target.subject)):
                    found[target.subject] = target
        return found

    @property
    def uids(self) -> set[int | None]:
        """Its owner, as far as that is known."""
        return {job.uid for job in self.rows} or {target.uid for target in self.stored_targets.values()}

    @property
    def is_unidentified(self) -> bool:
        """Whether nothing says when and where it ran."""
        return not (self.rows or self.past or self.surveys)

    def _includes(self, survey: StoredSurvey) -> bool:
        return self.selector.id in (survey.selector, survey.number)

    def _concerns(self, survey: StoredSurvey) -> bool:
        return self._includes(survey) or survey.selector == self.selector.number

    def knows_its_hosts(self, scheduler: Scheduler) -> bool:
        """If not, all of the scheduler's hosts have to be searched."""
        rows, selector = self.rows, self.selector
        if not rows or not all(map(scheduler.lists_every_host, rows)):
            return self._is_whole_in_history() or any(
                each.selector in (selector.id, selector.number) for each in self.surveys
            )
        if any(job.has_run_before for job in rows):
            return False
        is_array = rows[0].tasks and selector.number == rows[0].number
        if is_array and sum(map(len, selector.tasks)) != 1:
            return scheduler.lists_every_task(self.family)
        return True

    def _is_whole_in_history(self) -> bool:
        """History may have missed some tasks of an array, so it vouches only for one job or one task."""
        return bool(self.past) and all(
            not held.has_unnamed_hosts and held.label == self.selector.id for held in self.past
        )

    def with_history(self, runs: Sequence[HeldRun], owner: int | None) -> Selection:
        """With those of a job number's past runs that are meant. Ids come round again, so the latest job counts."""
        selector = self.selector
        meant = [held for held in runs if selector.id in (held.number, held.label) or selector.names(held.run)]
        meant = [held for held in meant if owner in (None, held.uid)]
        if not meant:
            return self
        latest = max(meant, key=lambda held: held.started)
        surveys = [each for each in self.surveys if all(target.uid == latest.uid for target in each.targets)]
        return self._replace(past=[held for held in meant if held.uid == latest.uid], surveys=surveys)
