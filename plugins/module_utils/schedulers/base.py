# SPDX-License-Identifier: GPL-3.0-or-later
"""What every scheduler back end provides, and the records that it returns."""

from __future__ import annotations

import enum
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol

from ..decide.runs import Run
from ..errors import SchedulerError, UsageError
from ..hosts.head import Head
from ..hosts.resolver import Node
from ..node.commands import Command, Output

if TYPE_CHECKING:
    from ..hosts.guest import Access
    from .dialect import Dialect


# The reason of a job that waits for another which has ended in the wrong way. It is Slurm's word.
NEVER_SATISFIED = "DependencyNeverSatisfied"


class State(enum.Enum):
    PENDING = "pending"
    HELD = "held"
    ERROR = "error"
    RUNNING = "running"
    SUSPENDED = "suspended"
    ENDING = "ending"  # deleted or completing: Grid Engine's dr, Slurm's CG
    ENDED = "ended"  # over, but the scheduler still remembers it
    UNKNOWN = "unknown"  # a state that we have not met; it counts as alive


class Outcome(enum.Enum):
    """From best to worst: an array's is the worst of its tasks'."""

    COMPLETED = "completed"
    UNKNOWN = "unknown"
    CANCELLED = "cancelled"
    KILLED = "killed"
    TIMEOUT = "timeout"
    FAILED = "failed"


class Ending(NamedTuple):
    outcome: Outcome
    exit_status: int | None = None  # as a shell gives it: 128 and up for a signal

    @classmethod
    def of(cls, exit_status: int) -> Ending:
        return cls(Outcome.FAILED if exit_status else Outcome.COMPLETED, exit_status)


class Job(NamedTuple):
    """A job, one task of an array, or the waiting tasks of an array."""

    id: str  # as the scheduler's users write it: 7, 7.3, 7_3, 7_[4-9%2], 7+1
    number: str  # the id of the whole job or array
    run: Run
    name: str
    owner: str
    state: State
    native_state: str
    tasks: tuple[range, ...] = ()
    uid: int | None = None
    queue: str = ""
    hosts: tuple[str, ...] = ()  # the one that runs the job script is first
    submitted: float | None = None
    started: float | None = None
    ended: float | None = None  # only of a run that is over or completing
    has_unnamed_hosts: bool = False  # a past run may have had more than `hosts`: qacct names only a loose job's first
    restarts: int = 0  # at least 1 if it was requeued, where the scheduler does not count
    requeuing: bool = False  # it is ENDING, but will wait again unless it is deleted
    notified: bool = False  # the scheduler warns it before killing it
    array_size: int = 0  # tasks submitted, where the scheduler says
    session: str = ""  # where its script or shell runs, if that is none of its hosts: salloc's login node
    alias: str = ""  # the name of its cgroup, if that is not its id: a SLUID, since Slurm 26.05
    # Cleanup needs none of the rest, so only `Scheduler.describe` promises them.
    slots: int = 0
    time_limit: float | None = None
    directory: str = ""
    reason: str = ""  # why it waits
    after: tuple[str, ...] = ()  # ids of jobs that must each get further before it can start
    after_ok: tuple[str, ...] = ()  # ids of jobs that must each succeed before it can start
    start_estimate: float | None = None  # when the scheduler expects to start it
    ending: Ending | None = None

    @property
    def alive(self) -> bool:
        return self.state is not State.ENDED

    @property
    def is_leaving(self) -> bool:
        """A delete would change nothing."""
        return self.state is State.ENDING and not self.requeuing

    @property
    def has_run_before(self) -> bool:
        """Then the row does not say where or when. A job can put itself in error by its exit status."""
        return self.restarts > 0 or self.state is State.ERROR


def families(jobs: Iterable[Job]) -> dict[str, list[Job]]:
    """Rows by each number that selects them."""
    found: dict[str, list[Job]] = {}
    for job in jobs:
        for number in {job.number, job.run.job}:
            found.setdefault(number, []).append(job)
    return found


def held_hosts_between(runs: Iterable[Job], since: float, until: float, numbers: Sequence[str]) -> list[Job]:
    """Those runs that were going on at some moment of that time, and have one of the numbers if any are given."""
    wanted = set(numbers)
    # Accounts keep whole seconds, and round down.
    return [
        job
        for job in runs
        if (job.started or 0) <= until
        and (job.ended is None or job.ended + 1 > since)
        and (not wanted or job.number in wanted or job.run.job in wanted)
    ]


class Selector(NamedTuple):
    """A job id as a person typed it, checked."""

    id: str  # in the form that the scheduler's delete command takes
    number: str
    tasks: tuple[range, ...] = ()
    part: bool = False  # one component of a heterogeneous job

    def covers(self, job: Job) -> bool:
        if self.part:
            return job.id == self.id
        if self.tasks:
            return job.number == self.number and any(_overlap(a, b) for a in self.tasks for b in job.tasks)
        return self.number in (job.number, job.run.job)

    def names(self, run: Run) -> bool:
        """Whether a run that the scheduler no longer lists is one of those selected."""
        if self.part or run.job != self.number:
            return False
        return not self.tasks or (run.task.isdigit() and any(int(run.task) in tasks for tasks in self.tasks))


class Deletion(NamedTuple):
    words: str  # what the scheduler said
    running: frozenset[str] = frozenset()  # numbers of the jobs that it says had started


class Cluster(Protocol):
    """The little that surveying and reaping need of a scheduler."""

    @property
    def name(self) -> str: ...

    @property
    def head(self) -> Head: ...

    def cluster_names(self) -> list[str]: ...


class Scheduler(ABC):
    name: ClassVar[str]
    proven: ClassVar[bool] = False  # tested against the real thing, so sweeps may act on its listing
    shows_deletion: ClassVar[bool] = False  # a deleted job is at once unlisted, ENDING or ENDED
    can_force: ClassVar[bool] = True  # it has a forced delete
    jobs_run_in_logins: ClassVar[bool] = False  # no daemon starts them, so where a process was born says nothing
    accounts_delay: ClassVar[float] = 0  # how long after a job has left the listing it may be missing from the accounts
    # The commands that `nodes` runs, if it knows more than names. A fleet has them run beside the first other command.
    node_commands: Sequence[Command] = ()

    def __init__(self, head: Head) -> None:
        self.head = head

    def is_configured(self) -> bool:
        """Breaks the tie when several schedulers are installed. It must not need the scheduler to be up."""
        return True

    @classmethod
    @abstractmethod
    def parse_id(cls, text: str) -> Selector:
        """Raise UsageError for anything that is not one of this scheduler's job ids."""

    def selector_for(self, run: Run) -> Selector:
        """How to ask about a run that processes name. Raise UsageError if there is no way."""
        return self.parse_id(run.job)

    @abstractmethod
    def jobs(self, selectors: Sequence[Selector] | None = None, owner: str | None = None) -> list[Job]:
        """Every row of the selected jobs' numbers, of one owner, or of everyone.

        Absence from the result is proof of absence from the queue: whatever may be partial raises SchedulerError.
        """

    @abstractmethod
    def delete(self, selectors: Sequence[Selector], force: bool = False) -> Deletion:
        """Raise SchedulerError if it refuses. A job that has just gone is no refusal."""

    def refusals(self, selectors: Sequence[Selector]) -> dict[Selector, str]:
        """The ids that `delete` will not send, since more would go than was asked. Each has what to do instead."""
        return {}

    @abstractmethod
    def hosts(self) -> list[str]:
        """Every host that can run jobs, whatever its state."""

    def nodes(self) -> list[Node]:
        """The same as `hosts`, with where each is and whether it is up."""
        return [Node(name) for name in self.hosts()]

    def access(self, ending: Collection[Run] = ()) -> Access:
        """How the caller, an ordinary user, can get onto the hosts. Jobs that she is `ending` do not count."""
        from ..hosts.guest import Access

        owner = self.head.users(self.head.facts.uid)[self.head.facts.uid]
        jobs = [job for job in self.jobs(owner=owner) if job.alive and job.state is not State.ENDING]
        return Access({host: () for job in jobs if job.run not in ending for host in job.hosts})

    def describe(self, selectors: Sequence[Selector] | None = None, owner: str | None = None) -> list[Job]:
        """Like `jobs`, with the fields that a person wants to see."""
        return self.jobs(selectors, owner)

    def poll(self, selectors: Sequence[Selector]) -> list[Job]:
        """The states and endings of any number of jobs, for the price of one query."""
        return self.describe(selectors)

    def history(self, selectors: Sequence[Selector]) -> list[Job]:
        """Jobs that have left the listing, from the accounts. Raise SchedulerError if none are kept."""
        return []

    def similar_ids(self, selector: Selector) -> list[str]:
        """The listed ids that an unlisted id may have been meant for."""
        return []

    def past_runs(self, since: float, until: float, owner: str | None = None, numbers: Sequence[str] = ()) -> list[Job]:
        """The runs that the accounts say held hosts at some moment of that time, with a row for each run of a job.

        Each has `run`, `owner`, `hosts` (in no promised order), `started` and, unless it still runs, `ended`.
        Raise SchedulerError if no accounts are kept.
        """
        raise SchedulerError(f"jobwarden cannot read the accounts of {self.name}")

    def dialect(self) -> Dialect:
        raise UsageError(f"jobwarden cannot submit to {self.name}")

    def cluster_names(self) -> list[str]:
        """The names by which our jobs' variables call this cluster."""
        return []

    def notice(self, jobs: Sequence[Job]) -> float:
        """The most seconds that any of these jobs gets between the scheduler's warning and its kill."""
        return 0

    def lists_every_task(self, rows: Sequence[Job]) -> bool:
        """Whether these rows of one array are all that it ever had, so that their hosts are all that it used."""
        return sum(len(tasks) for job in rows for tasks in job.tasks) == rows[0].array_size

    def lists_every_host(self, job: Job) -> bool:
        return True

    def holders(self, job: Job) -> Sequence[str]:
        """The hosts that an ENDING job is waiting for, as far as its row tells."""
        return job.hosts

    def sees_every_job(self) -> bool:
        """Whether the caller's listings include other users' jobs."""
        return True

    @property
    def can_drain(self) -> bool:
        """Whether this back end has a `drain` of its own."""
        return type(self).drain is not Scheduler.drain

    def drain(self, hosts: Sequence[str], reason: str) -> None:
        """Stop new jobs from starting on the hosts."""
        raise UsageError(f"jobwarden cannot drain a node under {self.name}")

    @property
    def can_resume(self) -> bool:
        """Whether this back end has a `resume` of its own."""
        return type(self).resume is not Scheduler.resume

    def resume(self, hosts: Sequence[str]) -> None:
        """Let jobs start again on hosts that are drained or were marked down."""
        raise UsageError(f"jobwarden cannot resume a node under {self.name}")

    def ask(self, command: Command) -> str:
        """The output of a command that has to succeed."""
        return self.ask_all([command])[0]

    def ask_all(self, commands: Sequence[Command]) -> list[str]:
        """The same for a few commands, which run side by side."""
        return list(map(trusted, commands, self.head.run_all(commands)))


_LOCALE_WARNING = re.compile(r"^.*warning: setlocale.*$", re.MULTILINE)


def has_complaint(output: Output) -> bool:
    """Whether a command failed or wrote an error, which some do without failing."""
    return output.status != 0 or bool(_LOCALE_WARNING.sub("", output.stderr).strip())


def trusted(command: Command, output: Output) -> str:
    """A reply that came with a complaint may be partial, whatever the exit status."""
    if has_complaint(output):
        raise SchedulerError(f"{command.argv[0]} failed: {output.words or f'exit status {output.status}'}")
    return output.stdout


_TASKS = re.compile(r"(\d{1,10})(?:-(\d{1,10})(?::(\d{1,10}))?)?", re.ASCII)


def parse_tasks(text: str) -> tuple[range, ...]:
    """Array indices such as `1,5-9:2`. Raises ValueError."""
    ranges = []
    for piece in text.split(","):
        match = _TASKS.fullmatch(piece)
        tasks = range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1)) if match else None
        if not tasks:
            raise ValueError(f"{piece!r} is not a range of tasks")
        ranges.append(tasks)
    return tuple(ranges)


def _overlap(one: range, other: range) -> bool:
    sparse, dense = sorted((one, other), key=lambda tasks: -tasks.step)
    # Past `dense.step` candidates the remainders repeat, so a huge range costs no more than a small one.
    first = max(0, -((sparse.start - dense.start) // sparse.step))
    return any(task in dense for task in sparse[first : first + dense.step])
