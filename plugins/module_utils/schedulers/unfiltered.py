# SPDX-License-Identifier: GPL-3.0-or-later
"""The cautious way to use a scheduler: list everything, and trust no wording."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Sequence

from ..errors import SchedulerError
from ..hosts.head import Head
from ..node.commands import Command, Output
from .base import Deletion, Job, Scheduler, Selector, State


class Unfiltered(Scheduler):
    """Their filters drop rows or change the format, so the one listing is of every job and we select from it."""

    def __init__(self, head: Head) -> None:
        super().__init__(head)
        if not self.proven:
            head.note(f"jobwarden has never been run on a real {self.name}. Compare what it says with your queue.")

    @abstractmethod
    def everything(self) -> list[Job]:
        """Raise SchedulerError for a listing that may be partial."""

    @abstractmethod
    def deletions(self, ids: Sequence[str], force: bool) -> list[Command]: ...

    def jobs(self, selectors: Sequence[Selector] | None = None, owner: str | None = None) -> list[Job]:
        jobs = [job for job in select(self.everything(), selectors) if owner in (None, job.owner)]
        if owner and not jobs and self.head.uids(owner)[owner] != self.head.facts.uid and not self.sees_every_job():
            raise SchedulerError(
                f"{self.name} may hide {owner}'s jobs from {self.head.facts.who}. Run this as {owner}."
            )
        if len({job.id for job in jobs if job.alive}) < sum(job.alive for job in jobs):
            raise SchedulerError(f"the listing of {self.name} has one job twice, so it cannot be trusted")
        uids = self.head.uids(*{job.owner for job in jobs}) if jobs else {}
        return [job._replace(uid=uids[job.owner]) for job in jobs]

    def delete(self, selectors: Sequence[Selector], force: bool = False) -> Deletion:
        commands = self.deletions([selector.id for selector in selectors], force)
        outputs = [self.head.run(command) for command in commands]
        words = "; ".join(output.words for output in outputs if output.words)
        if not all(map(self.took_delete, outputs)):
            # A job that has just gone is no refusal, and the listing says so more surely than a message does.
            left = [job for job in self.jobs(selectors) if job.state not in (State.ENDING, State.ENDED)]
            if any(selector.covers(job) for selector in selectors for job in left):
                raise SchedulerError(f"{commands[0].argv[0]} failed: {words or 'it gave no reason'}")
        return Deletion(words)

    def took_delete(self, output: Output) -> bool:
        """Whether this reply to a delete says that the scheduler will carry it out."""
        return output.status == 0


def select(jobs: Iterable[Job], selectors: Sequence[Selector] | None) -> list[Job]:
    numbers = {selector.number for selector in selectors or ()}
    return [job for job in jobs if selectors is None or job.number in numbers]
