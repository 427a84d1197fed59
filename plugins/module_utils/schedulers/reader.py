# SPDX-License-Identifier: GPL-3.0-or-later
"""What the mirror needs from a scheduler. Unless overridden, it comes from the listings that every back end has."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..errors import UsageError
from .base import Job, Scheduler, State
from .queue_state import Entry, Policy, Queue, Row, row_of
from .units import clock


class Lack(enum.Enum):
    """What a job is short of, where other jobs are to blame."""

    ROOM = "running"  # they are using the nodes
    ALLOWANCE = "limit"  # its owner's other jobs count against a limit


class Diagnosis(NamedTuple):
    sentences: Sequence[str] = ()
    never: bool | None = None  # whether the request can never be met; None if that cannot be told
    queues: Sequence[str] = ()  # patterns for the queues that the job may use; all of them if there is none
    lack: Lack | None = None
    hosts: Sequence[str] = ()  # those that it asks for or is planned on
    start: float | None = None  # when the scheduler expects to start it


class Reader:
    """Whatever may be partial raises SchedulerError."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler

    def policies(self) -> list[Policy]:
        """Call it before `rows`: it decides which details of a job are worth a query of their own."""
        return []

    def rows(self) -> Iterable[Row]:
        return [row_of(job, _entry(job), final_usage(job)) for job in self.scheduler.describe()]

    def queues(self) -> list[Queue]:
        from . import host_states  # it loads four back ends

        if self.scheduler.name in host_states.LISTINGS:
            command, parse = host_states.LISTINGS[self.scheduler.name]
            return list(parse(self.scheduler.ask(command)))
        return [Queue("", host, native_state=None) for host in self.scheduler.hosts()]

    def reasons(self, groups: Sequence[Sequence[str]]) -> Mapping[str, str]:
        """Why jobs wait, where their rows do not say. The jobs of each group are the same to the scheduler."""
        return {}

    def diagnose(self, job: Job) -> Diagnosis:
        """The scheduler's side of why a job waits."""
        said = [f"The scheduler says: {job.reason.rstrip('.')}."] if job.reason else []
        is_free_to_start = job.state is State.PENDING and not (job.after or job.after_ok)
        return Diagnosis(said, lack=Lack.ROOM if is_free_to_start else None, start=job.start_estimate)

    def monitor(self, job: Job) -> list[str]:
        """Have the next scheduling run logged, and return what it says of a job."""
        raise UsageError(f"only Grid Engine can monitor a scheduling run, and this is {self.scheduler.name}")


def _entry(job: Job) -> Entry:
    asked = {"queue": job.queue, "slots": job.slots, "time": job.time_limit and clock(job.time_limit)}
    request = tuple(f"{name}={value}" for name, value in asked.items() if value)
    return Entry(job.number if job.tasks else job.id, job.name, job.owner, request)


def final_usage(job: Job) -> dict[str, object]:
    return {"outcome": job.ending.outcome.value, "exit_status": job.ending.exit_status} if job.ending else {}
