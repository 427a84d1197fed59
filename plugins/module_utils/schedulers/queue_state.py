# SPDX-License-Identifier: GPL-3.0-or-later
"""What one look at a scheduler shows: jobs, their runs, queues, and the policies that bear on them."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from .base import Job, State

WAITING = (State.PENDING, State.HELD, State.ERROR)


class Wait(NamedTuple):
    """A waiting job, or those waiting tasks of an array that share a state."""

    state: State
    reason: str = ""
    tasks: tuple[range, ...] = ()

    @property
    def size(self) -> int:
        return sum(map(len, self.tasks)) if self.tasks else 1


class Entry(NamedTuple):
    """A job or a whole array."""

    id: str
    name: str
    owner: str
    request: tuple[str, ...] = ()  # options in one spelling and one order, so that equal requests are equal
    group: str = ""
    project: str = ""
    array: bool = False
    waiting: tuple[Wait, ...] = ()
    submitted: float | None = None
    priority: float | None = None
    nice: int = 0  # what a person added to the priority, on the scheduler's own scale
    after: str = ""  # its dependencies
    begun: bool = False  # some run of it has been seen


class Placement(NamedTuple):
    """One run of a job or of a task."""

    id: str  # as the scheduler's users write it
    job: str
    run: str  # an id that selects this run and no other
    state: State
    task: int | None = None
    hosts: tuple[str, ...] | None = None  # None where the scheduler does not say; empty if it never started
    started: float | None = None
    restarts: int = 0
    usage: Mapping[str, Any] = {}
    raw_id: str = ""  # the id that its processes carry. One task of a Slurm array shares it with the whole array.


class Row(NamedTuple):
    """One line of a listing. A waiting row has no placement."""

    entry: Entry
    placement: Placement | None = None


class Condition(enum.Enum):
    """Why a queue takes no jobs."""

    SUSPENDED = "suspended"
    SUBORDINATED = "suspended by subordination"
    CALENDAR_SUSPENDED = "suspended by calendar"
    CALENDAR_DISABLED = "disabled by calendar"
    DISABLED = "disabled"
    ERROR = "error"
    UNKNOWN = "unknown"
    AMBIGUOUS = "ambiguous"
    ORPHANED = "orphaned"
    OVERLOADED = "overloaded"
    DRAINED = "drained"
    DRAINING = "draining"
    DOWN = "down"
    MAINTENANCE = "maintenance"
    RESERVED = "reserved"
    REBOOTING = "rebooting"
    PARTITION_DOWN = "partition down"
    PARTITION_DRAINING = "partition draining"
    PARTITION_INACTIVE = "partition inactive"
    OTHER = "closed"  # in a state that we have not met


_BY_CALENDAR = {Condition.CALENDAR_SUSPENDED, Condition.CALENDAR_DISABLED}


class Status(enum.Enum):
    OPEN = "open"
    CALENDAR = "calendar"  # it will open by itself, so the scheduler may plan on it
    CLOSED = "closed"
    UNREPORTED = "unreported"


class Queue(NamedTuple):
    """A queue instance, or one node of a partition."""

    queue: str
    host: str
    slots: int | None = None
    used: int | None = None
    load: float | None = None
    conditions: tuple[Condition, ...] = ()
    native_state: str | None = ""  # None where the back end has no listing of states
    message: str = ""

    @property
    def name(self) -> str:
        return f"{self.queue}@{self.host}" if self.queue else self.host

    @property
    def status(self) -> Status:
        if self.native_state is None:
            return Status.UNREPORTED
        if not self.conditions:
            return Status.OPEN
        # Today's load says nothing of the load when the calendar opens.
        lasting = set(self.conditions) - {Condition.OVERLOADED}
        return Status.CALENDAR if lasting and lasting <= _BY_CALENDAR else Status.CLOSED


class Kind(enum.Enum):
    ACCESS_LIST = "access_list"
    PROJECT = "project"
    QUOTA = "quota"
    CONFIG = "config"


class Policy(NamedTuple):
    kind: Kind
    name: str
    values: Mapping[str, str] = {}  # as the scheduler shows them
    used: bool = False  # something that the scheduler consults refers to this list or project
    # Of a list: users and @groups. Of a quota: the users that each rule singles out, as in `a*,@list,!bob`.
    members: tuple[str, ...] = ()
    scope: str = ""  # a quota holds only for jobs with this option in their request, or with this `project NAME`
    per_project: bool = False  # a quota that counts each project apart

    @property
    def key(self) -> str:
        return f"{self.kind.value} {self.name}"


class Picture(NamedTuple):
    jobs: Mapping[str, Entry] = {}
    runs: Mapping[str, Placement] = {}
    queues: Mapping[str, Queue] = {}
    policies: Mapping[str, Policy] = {}
    finished: Mapping[str, Row] = {}  # over, but still listed: the only trace of a job that was shorter than a poll


def row_of(job: Job, entry: Entry, usage: Mapping[str, Any] | None = None, raw_id: str = "") -> Row:
    """Add what a back end's own record says about the state of a job."""
    entry = entry._replace(array=bool(job.tasks), submitted=job.submitted)
    if job.state in WAITING:
        return Row(entry._replace(waiting=(Wait(job.state, job.reason, job.tasks),)))
    task = job.tasks[0][0] if job.tasks else None
    started = job.started if job.hosts else None
    raw_id = raw_id or job.id
    # The raw id outlasts the scheduler's memory of a task, but an array's own would select every task.
    run = job.id if raw_id == job.number else raw_id
    placement = Placement(job.id, entry.id, run, job.state, task, job.hosts, started, job.restarts, usage or {}, raw_id)
    return Row(entry, placement)


def assemble(rows: Iterable[Row], queues: Sequence[Queue] = (), policies: Sequence[Policy] = ()) -> Picture:
    """An array's rows become one entry, which has the request and the priority of its first waiting row."""
    jobs: dict[str, Entry] = {}
    runs: dict[str, Placement] = {}
    finished: dict[str, Row] = {}
    later: dict[str, list[Wait]] = {}
    for row in rows:
        entry, placement = row
        if placement is None:
            known = jobs.get(entry.id)
            if known and known.waiting:
                later.setdefault(entry.id, []).extend(entry.waiting)
            else:
                jobs[entry.id] = entry
        elif placement.state is State.ENDED:
            finished[placement.id] = row
        else:
            runs[placement.id] = placement
            jobs.setdefault(entry.id, entry)
    for number, waits in later.items():  # a job that waits in several partitions may be listed in each
        jobs[number] = jobs[number]._replace(waiting=tuple(dict.fromkeys([*jobs[number].waiting, *waits])))
    ran = [*runs.values(), *(placement for _, placement in finished.values() if placement and placement.hosts)]
    for number in {placement.job for placement in ran} & jobs.keys():
        jobs[number] = jobs[number]._replace(begun=True)
    return Picture(jobs, runs, {queue.name: queue for queue in queues}, {p.key: p for p in policies}, finished)
