# SPDX-License-Identifier: GPL-3.0-or-later
"""What a person asks for, checked, in terms that no scheduler owns."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..errors import UsageError
from ..module_front import job_ids
from . import units
from .base import parse_tasks

EVENTS = ("start", "end", "fail")
LAUNCHERS = ("mpirun", "srun", "aprun", "runjob", "none")
# bash would not export these, or the job script needs them for itself.
_RESERVED = re.compile(r"E?UID|PPID|SHELLOPTS|BASHOPTS|BASH_VERSINFO|SECONDS|RANDOM|LINENO|GROUPS|_|jobwarden_\w*")


class Array(NamedTuple):
    tasks: tuple[range, ...]
    limit: int = 0  # on how many run at once

    def spans(self) -> str:
        """Such as 1,5-9:2."""
        return ",".join(
            f"{span[0]}" if len(span) == 1 else f"{span[0]}-{span[-1]}" + (f":{span.step}" if span.step > 1 else "")
            for span in self.tasks
        )

    @property
    def throttle(self) -> str:
        return f"%{self.limit}" if self.limit else ""


class Description(NamedTuple):
    command: tuple[str, ...] = ()  # empty for an interactive shell
    name: str = "job"
    processes: int = 1
    per_node: int = 0  # 0 leaves the placement to the scheduler
    walltime: int = 0  # seconds
    memory: int = 0  # MiB on each node
    memory_per_process: int = 0
    gpus: int = 0  # on each node
    queue: str = ""
    account: str = ""
    constraint: str = ""
    parallel_environment: str = ""
    exclusive: bool = False
    mail: tuple[str, ...] = ()  # in the order of EVENTS
    email: str = ""
    environment: Mapping[str, str] = {}
    array: Array | None = None
    placeholder: str = ""  # text in the command that stands for the array's index
    after: tuple[str, ...] = ()
    after_ok: tuple[str, ...] = ()
    prefix: tuple[str, ...] = ()
    launcher: str = ""
    launcher_options: tuple[str, ...] = ()
    scheduler_options: tuple[str, ...] = ()
    site_parameters: Mapping[str, str] = {}
    allocate: bool = False
    interactive: bool = False
    directory: str = ""
    key: str = ""
    per_core: int = 0  # processes on a core; only a site profile knows
    fills_nodes: bool = False  # it leaves no core of its nodes to other jobs; only a site profile knows

    @property
    def density(self) -> int:
        """The most processes on one node, or 0 if the scheduler decides."""
        return self.per_node or int(self.processes == 1)

    @property
    def nodes(self) -> int:
        """0 if the scheduler decides."""
        return -(-self.processes // self.density) if self.density else 0


def describe(options: Mapping[str, object]) -> Description:
    """An option that is None counts as not given."""
    job = Description(**read_options(options))
    _check_command(job)
    if job.memory and job.memory_per_process:
        raise UsageError("give memory or memory_per_process, not both")
    if job.email and not job.mail:
        raise UsageError(f"email is given but mail is not. Say when to send it: {', '.join(EVENTS)} or all.")
    if job.interactive and (job.array or job.key):
        raise UsageError("an interactive job can have neither an array nor a key")
    return job


def _check_command(job: Description) -> None:
    if not (job.command or job.interactive):
        raise UsageError("the job has no command")
    if job.command and (not job.command[0] or job.command[0].startswith("-")):
        raise UsageError(f"the command must begin with a program, not with {job.command[0]!r}")
    if job.placeholder and not job.array:
        raise UsageError("a placeholder stands for an array's index, and the job is not an array")
    if job.placeholder and not any(job.placeholder in word for word in job.command):
        raise UsageError(f"the placeholder {job.placeholder!r} is not in the command")


def read_options(options: Mapping[str, object]) -> dict[str, Any]:
    fields = {}
    for name, value in options.items():
        if name not in _READERS:
            raise UsageError(f"a job has no option {name!r}; it has {', '.join(OPTIONS)}")
        try:
            if value is not None:
                fields[name] = _READERS[name](value)
        except UsageError as error:
            raise UsageError(f"{name}: {error}") from None
    return fields


def text(value: object) -> str:
    if not isinstance(value, str):
        raise UsageError(
            f"{value!r} did not arrive as text. Quote it: YAML reads 010 as 8, 1.10 as 1.1 and no as false."
        )
    try:
        if b"\0" not in os.fsencode(value):
            return str(value)
    except UnicodeError:
        pass
    raise UsageError(f"{value!r} holds a character that no program can be given")


def _line(value: object) -> str:
    line = text(value)
    if not line.isprintable():
        raise UsageError(f"{line!r} holds a control character or is not valid text")
    return line


def _name(value: object) -> str:
    name = _line(value)
    if not name or "/" in name or name[0] in ".-" or len(name.encode()) > 200:
        raise UsageError(f"{name!r} cannot name a directory. Use up to 200 bytes, no slash, and no dot or dash first.")
    return name


def _key(value: object) -> str:
    if not (key := text(value)):
        raise UsageError("it is empty, so it would not stop a second submission")
    return key


def count(value: object, least: int = 1) -> int:
    if not re.fullmatch(r"\d{1,9}", str(value), re.ASCII) or int(str(value)) < least:
        raise UsageError(f"{value!r} is not a whole number of at least {least}")
    return int(str(value))


def flag(value: object) -> bool:
    word = str(value).lower()
    if word not in ("true", "yes", "false", "no"):
        raise UsageError(f"{value!r} is neither true nor false")
    return word in ("true", "yes")


def words(value: object) -> tuple[str, ...]:
    """A list, or text that is split as a shell would split it. Nothing is expanded."""
    if isinstance(value, (list, tuple)):
        return tuple(map(text, value))
    try:
        return tuple(shlex.split(text(value)))
    except ValueError as error:
        raise UsageError(f"{value!r} cannot be split into words: {str(error).lower()}") from None


def _events(value: object) -> tuple[str, ...]:
    asked = {event for word in words(value) for event in word.lower().split(",") if event}
    if unknown := asked - {*EVENTS, "all"}:
        raise UsageError(f"there is no event {min(unknown)!r}; choose from {', '.join(EVENTS)} and all")
    return tuple(event for event in EVENTS if asked & {event, "all"})


def _variables(value: object) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise UsageError(f"{value!r} is not a mapping of names to values")
    for name in value:
        if not re.fullmatch(r"[A-Za-z_]\w*", str(name), re.ASCII) or _RESERVED.fullmatch(str(name)):
            raise UsageError(f"a job script cannot set a variable named {name!r}")
    return {str(name): text(each) for name, each in value.items()}


def _array(value: object) -> Array:
    spans, percent, limit = text(value).replace(" ", "").partition("%")
    try:
        return Array(parse_tasks(spans), count(limit) if percent else 0)
    except ValueError:
        raise UsageError(f"{value!r} is not a list of tasks. Write 1-100, 1-99:2, 1,5,7 or 1-100%10.") from None


def _dependencies(value: object) -> tuple[str, ...]:
    ids = job_ids(value)
    # That is what a template gives when the earlier job has no id.
    if not all(map(job_ids, value if isinstance(value, list) else [value])):
        raise UsageError("the job id is empty")
    return tuple(ids)


def _launcher(value: object) -> str:
    if value not in LAUNCHERS:
        raise UsageError(f"there is no launcher {value!r}; choose from {', '.join(LAUNCHERS)}")
    return str(value)


_READERS: dict[str, Callable[[object], object]] = {
    "command": words,
    "name": _name,
    **dict.fromkeys(("processes", "per_node"), count),
    "walltime": units.walltime,
    **dict.fromkeys(("memory", "memory_per_process"), units.mebibytes),
    "gpus": lambda value: count(value, 0),
    **dict.fromkeys(("queue", "account", "constraint", "parallel_environment", "email"), _line),
    **dict.fromkeys(("exclusive", "allocate", "interactive"), flag),
    "mail": _events,
    **dict.fromkeys(("environment", "site_parameters"), _variables),
    "array": _array,
    "placeholder": _line,
    **dict.fromkeys(("after", "after_ok"), _dependencies),
    **dict.fromkeys(("prefix", "launcher_options", "scheduler_options"), words),
    "launcher": _launcher,
    "directory": text,
    "key": _key,
}
OPTIONS = tuple(_READERS)
