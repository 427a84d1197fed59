# SPDX-License-Identifier: GPL-3.0-or-later
"""How one MPI's launcher, daemons and ranks show themselves. Install paths never matter."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..runs import Run

Environment = Mapping[str, str]

_COUNT = re.compile(r"[0-9]{1,7}")


class Launch(NamedTuple):
    """One run of mpirun, told from all others by where its launcher listens."""

    mpi: str
    hosts: str  # names or addresses of the launcher's host, with commas between
    port: str
    serial: str = ""
    lasting: bool = False  # its daemons are meant to outlive whatever started them


class Rank(NamedTuple):
    """What a process's variables say. Its wrappers and its children say the same."""

    mpi: str
    namespace: str  # empty where only the daemon above it knows the launch
    rank: int
    local_rank: int | None
    size: int | None


def rank_from(env: Environment, mpi: str, namespace: str, rank: str, local_rank: str, size: str) -> Rank | None:
    """Given the names of the three variables."""
    own, local, count = (
        int(env[name]) if _COUNT.fullmatch(env.get(name, "")) else None for name in (rank, local_rank, size)
    )
    return None if own is None else Rank(mpi, namespace, own, local, count)


def _nothing(*_: object) -> None:
    return None


def _no_files(*_: object) -> Sequence[str]:
    return ()


class Signature(NamedTuple):
    name: str
    variables: Sequence[str] = ()  # only these are ever read from an environment
    daemons: Sequence[str] = ()  # names as /proc/PID/comm has them: 15 characters at most
    in_command: Callable[[str], Launch | None] = _nothing  # a daemon's, or that of the ssh which starts one
    in_environment: Callable[[Environment], Launch | None] = _nothing
    job: Callable[[str, Environment], Run | None] = _nothing  # given a daemon's command, or else ""
    directories: Callable[[Environment, str, str], Sequence[str]] = _no_files  # given the command and host name too
    rank_variables: Sequence[str] = ()  # read only when ranks are listed
    rank: Callable[[Environment], Rank | None] = _nothing
    argument: str = ""  # marks a program of any name as one that shows its launch in its command, as a daemon does
    rank_mark: str = ""  # one of `variables` that all of its ranks have, where theirs name no launch
    # Patterns. Nothing else is ever removed.
    file_names: Sequence[str] = ()  # whole paths of the files that its processes keep open or mapped
    directory_names: Sequence[str] = ()  # whole paths of its session directories
    session_files: Sequence[str] = ()  # paths, from a session directory, of the files that it makes there
    session_directories: Sequence[str] = ()  # the same for directories


def option(command: str, name: str) -> str:
    """The value after an option, less the quotes that ssh and srun leave on it. `name` is a pattern."""
    if not command:
        return ""
    match = re.search(rf"""(?:^|[\s'"]){name}['"]?\s+['"]?([^\s'"]{{1,1024}})""", command)
    return match[1] if match else ""


def assignments(command: str) -> dict[str, str]:
    """The variables that a remote command sets with `env`."""
    return dict(re.findall(r"""(?:^|[\s'"])([A-Z_]+)=['"]?([^\s'"]{1,1024})""", command))
