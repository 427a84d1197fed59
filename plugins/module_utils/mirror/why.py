# SPDX-License-Identifier: GPL-3.0-or-later
"""Why a job waits, in a few sentences."""

from __future__ import annotations

import functools
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .. import hostlist
from ..errors import JobwardenError
from ..priority.model import Ranking
from ..priority.workflow import MODELS, live_model
from ..schedulers.base import Job, Scheduler, State
from ..schedulers.queue_state import WAITING, Queue, Status
from ..schedulers.reader import Diagnosis, Lack
from ..schedulers.readers import reader_for
from ..schedulers.units import clock
from ..text import count, printable, shorten
from . import blockers
from .blockers import Blocker
from .queues import chosen

VERSION = 1

_OPENINGS = {State.PENDING: "is waiting", State.HELD: "is held", State.ERROR: "is in an error state"}
_CAUSES_NAMED = 4


def report(scheduler: Scheduler, text: str, monitor: bool = False) -> dict[str, Any]:
    selector = scheduler.parse_id(text)
    rows = [job for job in scheduler.describe([selector]) if selector.covers(job)]
    if not rows:
        raise JobwardenError(f"{scheduler.name} does not list job {text}: it has ended, or never was")
    # Of an array, the waiting tasks are what the question is about.
    job = min(rows, key=lambda job: (job.state not in WAITING, not job.alive, job.id))
    explainer = Explainer(scheduler)
    logged = explainer.reader.monitor(job) if monitor else None
    answer = explainer.explain(job, running=sum(row.alive and row.state not in WAITING for row in rows))
    return {"version": VERSION, "changed": False, "scheduler": scheduler.name, **answer, "monitor": logged}


def annotate(scheduler: Scheduler, ids: Sequence[str], rows: Sequence[dict[str, Any]]) -> None:
    """Add the answer to each row of the listing of these jobs."""
    explainer = Explainer(scheduler)
    jobs = {job.id: job for job in scheduler.describe(list(map(scheduler.parse_id, ids)))}
    for row in rows:
        answer = explainer.explain(jobs[row["job"]]) if row["job"] in jobs else {"why": ["It is no longer listed."]}
        row.update({name: answer.get(name) for name in ("why", "never", "place", "blocked_by", "start_estimate")})


class Explainer:
    """It reads the queues and the priorities once, however many jobs it explains."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.reader = reader_for(scheduler)

    def explain(self, job: Job, running: int = 0) -> dict[str, Any]:
        """The answer for one job. `running` is how many other tasks of its array are."""
        answer: dict[str, Any] = {"job": job.id, "state": job.state.value, "never": False, "blocked_by": []}
        answer.update(place=None, ranked=None, start_estimate=None)
        if job.state not in WAITING:
            where = f" on {hostlist.fold(job.hosts)}" if job.hosts and job.alive else ""
            what = f"it is {job.state.value}{where}" if job.alive else "it has ended"
            return {**answer, "why": [f"Job {job.id} is not waiting: {what}."]}
        diagnosis = self.reader.diagnose(job)
        sentences = [self._opening(job, running), *diagnosis.sentences]
        if diagnosis.never:
            return {**answer, "never": True, "why": sentences}
        queues = chosen(self._queues, diagnosis.queues)
        sentences += closed_queues(queues)
        found = blockers.dependencies(job) + self._running_in_its_way(job, diagnosis, queues)
        if job.state is State.PENDING and self.scheduler.name in MODELS:
            standing = self._standing(job, queues if diagnosis.lack is Lack.ROOM else [])
            answer.update(place=standing.place, ranked=standing.ranked)
            sentences += standing.sentences
            found += standing.ahead
        sentences += [*blockers.sentences(found), *_estimate(diagnosis)]
        answer.update(blocked_by=blockers.listed(found), start_estimate=diagnosis.start)
        return {**answer, "never": diagnosis.never, "why": sentences}

    def _running_in_its_way(self, job: Job, diagnosis: Diagnosis, queues: Sequence[Queue]) -> list[Blocker]:
        if not diagnosis.lack:
            return []
        hosts = diagnosis.hosts or [queue.host for queue in queues if queue.status is not Status.CLOSED]
        return blockers.running(job, diagnosis.lack, hosts, self._jobs)

    def _opening(self, job: Job, running: int) -> str:
        age = f", {clock(max(0, self.scheduler.head.now() - job.submitted))} after submission" if job.submitted else ""
        others = f"; {count(running, 'other task')} of it {'is' if running == 1 else 'are'} running" if running else ""
        return f"Job {job.id} {_OPENINGS[job.state]}{age}{others}."

    @functools.cached_property
    def _queues(self) -> list[Queue]:
        return self.reader.queues()

    @functools.cached_property
    def _ranking(self) -> Ranking:
        return live_model(self.scheduler).current()

    @functools.cached_property
    def _jobs(self) -> list[Job]:
        return self.scheduler.describe()

    def _standing(self, job: Job, queues: Sequence[Queue]) -> _Standing:
        """Its place in the order, and the jobs before it that want the hosts of `queues`."""
        try:
            ranking = self._ranking
        except JobwardenError as error:  # the other sentences are still worth having
            return _Standing([f"Its place in the order is not known: {str(error).rstrip('.')}."])
        row = next((row for row in map(ranking.row_of, (job.id, job.number)) if row is not None), None)
        if row is None:
            return _Standing([])
        place, ranked = ranking.places()[row], len(ranking.order)
        if place == 1:
            return _Standing([f"It is first in priority, of {count(ranked, 'job')} in line."], place, ranked)
        hosts = {queue.host for queue in queues}
        ahead = (
            blockers.ahead(ranking, row, {each.queue for each in self._queues if each.host in hosts}) if hosts else []
        )
        if hosts and not ahead:
            return _Standing([f"It is number {place} of {ranked} in priority, and first for its nodes."], place, ranked)
        return _Standing([f"It is number {place} of {ranked} in priority."], place, ranked, ahead)


class _Standing(NamedTuple):
    sentences: Sequence[str]
    place: int | None = None
    ranked: int | None = None
    ahead: Sequence[Blocker] = ()


def _estimate(diagnosis: Diagnosis) -> list[str]:
    if diagnosis.start:
        return [f"The scheduler expects to start it at {time.strftime('%F %T %Z', time.localtime(diagnosis.start))}."]
    return ["The scheduler gives no estimate of its start."] if diagnosis.lack else []


def closed_queues(queues: Sequence[Queue]) -> list[str]:
    """A sentence on those of a job's queues that take no jobs, if there are any."""
    causes: dict[tuple[str, str], list[str]] = {}
    for queue in queues:
        if queue.status in (Status.CLOSED, Status.CALENDAR):
            cause = " and ".join(condition.value for condition in queue.conditions)
            causes.setdefault((queue.queue, cause), []).append(queue.host)
    if not causes:
        return []
    closed = sum(map(len, causes.values()))
    largest = sorted(causes.items(), key=lambda item: -len(item[1]))[:_CAUSES_NAMED]
    named = [f"{Queue(queue, shorten(hostlist.fold(hosts), 60)).name} ({cause})" for (queue, cause), hosts in largest]
    share = "None of its queue instances takes jobs"
    if closed < len(queues):
        share = f"{closed} of its {len(queues)} queue instances {'takes' if closed == 1 else 'take'} no jobs"
    return [f"{share}: {', '.join(named)}{' and more' * (len(causes) > _CAUSES_NAMED)}."]


def lines(result: Mapping[str, Any]) -> list[str]:
    logged = result["monitor"]
    heading = [] if logged is None else ["", "The monitored run logged:" if logged else "The monitored run ignored it."]
    return [*map(printable, result["why"]), *heading, *(f"  {printable(line)}" for line in logged or ())]
