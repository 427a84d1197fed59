# SPDX-License-Identifier: GPL-3.0-or-later
"""What a back end must know to submit: how to say a job's description, and how to read the reply."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, NamedTuple

from ..errors import SchedulerError, UsageError
from ..node.commands import TIMED_OUT, Command, Output
from .base import Scheduler
from .description import Array, Description

Option = tuple[str, ...]

# The job script sees to the others, so every scheduler has them.
REQUESTS = frozenset(
    (
        *("walltime", "memory", "memory_per_process", "gpus", "queue", "account", "constraint", "exclusive", "mail"),
        *("parallel_environment", "array", "after", "after_ok", "scheduler_options", "allocate", "interactive"),
    )
)
_LOST_REPLY = re.compile(r"timed out|zero bytes|connection (?:reset|closed)|end of file|failed receiving", re.I)


class UncertainError(SchedulerError):
    """The request went out and no id came back, so there may or may not be a job."""


class Files(NamedTuple):
    """Where a job's script, output and status are."""

    directory: str
    stem: str = "job"

    def name(self, kind: str) -> str:
        return f"{self.stem}.{kind}"

    def path(self, kind: str) -> str:
        return os.path.join(self.directory, self.name(kind))


class Accepted(NamedTuple):
    id: str
    cluster: str = ""  # if the reply names one
    remarks: str = ""  # warnings that came with the id


class Dialect(ABC):
    prefix: ClassVar[str]  # of a directive
    reply: ClassVar[str]  # a pattern for the line that gives the id, with a group `id` and perhaps a group `cluster`
    bare_reply: ClassVar[str] = r"(?P<id>\d+)"  # the id alone, as sites' wrappers print it
    job_variable: ClassVar[str]
    array_variable: ClassVar[str] = ""  # where each task has an id of its own, the one of the whole array
    task_variable: ClassVar[str] = ""
    array_option: ClassVar[str] = r"(?!)"  # how a word of the submit command that asks for an array begins
    lacks: ClassVar[frozenset[str]] = frozenset({"parallel_environment", "allocate"})
    # What may stand in a directive. A space, quote, comma or # could start another option or hide the rest.
    plain: ClassVar[str] = r"[\w.:=@+-]*"
    packs: ClassVar[bool] = True  # it can give any number of processes on each node
    spools: ClassVar[bool] = False  # it hands over the output only at the end, so the script writes its own
    loses: ClassVar[tuple[str, ...]] = ()  # variables that it drops or resets, so the script sets them again
    host_file: ClassVar[str] = ""  # such as $PBS_NODEFILE, for an MPI that was built without this scheduler's support
    reserved: ClassVar[Mapping[int, str]] = {}  # exit statuses that are orders to the scheduler

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler

    @abstractmethod
    def options(self, job: Description, files: Files) -> Iterable[Option]:
        """The job's requests, each as the words of one option. Raise UsageError for one that cannot be met."""

    @abstractmethod
    def command(self, job: Description, files: Files, script: str) -> Command:
        """What submits the script when run in the run directory; for an interactive job, what runs it."""

    def check(self, job: Description) -> None:
        for field in sorted(self.lacks):
            if getattr(job, field):
                raise self.cannot(f"honour the option {field}")
        for field in ("name", "queue", "account", "constraint", "parallel_environment", "email"):
            if not re.fullmatch(self.plain, value := getattr(job, field)):
                odd = next(character for character in value if not re.fullmatch(self.plain, character))
                raise self.cannot(f"take {odd!r} in the {field} {value!r}")

    def cannot(self, what: str, advice: str = "") -> UsageError:
        return UsageError(f"the scheduler {self.scheduler.name} cannot {what}. {advice or 'Nothing was submitted.'}")

    def directives(self, job: Description, files: Files) -> list[str]:
        return [" ".join([self.prefix, *map(self.quote, option)]) for option in self.options(job, files)]

    def quote(self, word: str) -> str:
        return word

    def arguments(self, job: Description, files: Files) -> list[str]:
        """The directives as words of a command line, and then the raw options."""
        return [*(word for option in self.options(job, files) for word in option), *job.scheduler_options]

    def writes_own_output(self, files: Files) -> bool:
        return self.spools

    def carries_environment(self, job: Description) -> bool:
        """Whether mpirun is sure to reach other hosts through the scheduler, which takes the job's variables along."""
        return job.nodes == 1

    def mpi_variables(self, job: Description) -> Mapping[str, str]:
        """What mpirun has to be told under this scheduler. Each value is a word of bash."""
        return {}

    def preamble(self, job: Description) -> list[str]:
        """Lines of bash that come before the script sets the job's variables."""
        return []

    def limited(self, job: Description, command: str) -> str:
        """A subshell's text that runs the command, under those limits that the scheduler does not enforce itself."""
        return f"exec {command}"

    def submit(self, job: Description, files: Files, script: str) -> Accepted:
        command = self.command(job, files, script)
        # Submitting from the run directory keeps its path, which may hold anything, out of the directives.
        inside = ["env", "-C", files.directory, f"PWD={files.directory}", *command.argv]
        if not self.scheduler.head.installed(command.argv[0]):
            raise SchedulerError(f"{command.argv[0]} is not on the PATH of {self.scheduler.head.facts.hostname}")
        return self.read_reply(command.argv[0], self.scheduler.head.run(command._replace(argv=inside)))

    def attend(self, job: Description, files: Files, script: str) -> int:
        """Run an interactive job on the caller's terminal, and return the exit status of the scheduler's command."""
        from . import attached

        return attached.in_foreground(self.command(job, files, script), files.directory, job.environment)

    def read_reply(self, program: str, output: Output) -> Accepted:
        """Banners come before the id and warnings after it, so only a whole line counts, and of those the last."""
        lines = [line.strip() for line in output.stdout.splitlines()]
        for pattern in (self.reply, self.bare_reply) if output.status == 0 else (self.reply,):
            found = [match for line in lines if (match := re.fullmatch(pattern, line, re.ASCII))]
            if found and (output.status == 0 or self.reply != self.bare_reply):
                cluster = found[-1].groupdict().get("cluster") or ""
                return Accepted(found[-1]["id"], cluster, " ".join(output.stderr.split()))
        words = output.words or f"exit status {output.status}"
        if output.status == 0:
            raise UncertainError(f"{program} gave no job id: {words}")
        if output.status in (TIMED_OUT, 124) or -64 <= output.status < 0 or _LOST_REPLY.search(words):
            raise UncertainError(f"{program} failed: {words}")
        raise SchedulerError(f"{program} refused the job: {words}")

    # Conversions that several schedulers need

    def dependencies(self, ids: Sequence[str]) -> list[str]:
        return [self.scheduler.parse_id(text).id for text in ids]

    def density(self, job: Description, what: str) -> int:
        """Processes on a node, for a request that has to be shared out among them."""
        if not job.density:
            other = " or use memory_per_process" if what == "memory" else ""
            raise self.cannot(f"give {what} to each node without knowing the placement", f"Give per_node{other}.")
        return job.density

    def memory_per_process(self, job: Description) -> int:
        return -(-job.memory // self.density(job, "memory")) if job.memory else job.memory_per_process

    def single_range(self, array: Array) -> range:
        if len(array.tasks) > 1:
            raise self.cannot(f"run the tasks {array.spans()} as one array", "Give one range, such as 1-99:2.")
        return array.tasks[0]


def given(*options: tuple[object, ...]) -> list[Option]:
    """Those of the (condition, word, ...) whose condition holds, without it."""
    return [tuple(map(str, words)) for condition, *words in options if condition]


def mail_letters(job: Description, letters: Sequence[str]) -> str:
    """`letters` stand for start, end and fail."""
    return "".join(letter for event, letter in zip(("start", "end", "fail"), letters) if event in job.mail)
