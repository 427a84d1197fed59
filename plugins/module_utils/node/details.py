# SPDX-License-Identifier: GPL-3.0-or-later
"""Read the rest of a process, beyond its `stat`. Any of this may block, so it runs through `abandonable`."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ..decide import mpi
from . import held_files, marks, proc

WANTED = {
    "SSH_CONNECTION",
    "SSH_TTY",
    *(name for each in marks.ALL for name in (*each.variables, each.restart, each.hook, each.alias) if name),
    *(name for each in mpi.ALL for name in each.variables),
}
MPI_DAEMONS = {name: each for each in mpi.ALL for name in each.daemons}
_GPU = re.compile(r"/dev/(?:nvidia|dri/renderD|accel/accel)\d+")
_LONGEST_COMMAND = 1 << 16


class Details(NamedTuple):
    uid: int
    gids: tuple[int, ...]
    command: str  # with NUL between arguments
    variables: tuple[tuple[bytes, bytes], ...]
    cgroup: str
    sockets: Sequence[str] = ()  # of ssh; of any other program, only its connections to an ssh server
    segments: Sequence[str] = ()
    gpus: Sequence[str] = ()
    is_rank: bool = False

    @property
    def argv(self) -> list[str]:
        return self.command.split("\0")


def read(process: proc.Stat, with_files: bool, with_gpus: bool) -> tuple[Any, ...] | None:
    """The fields of Details, or None if the process has gone or is exiting."""
    variables: tuple[tuple[bytes, bytes], ...] = ()
    sockets: Sequence[str] = ()
    segments: Sequence[str] = ()
    gpus: Sequence[str] = ()
    is_rank = False
    try:
        directory = proc.memory_directory(process)
        uid, gids = proc.credentials(directory)
        command = proc.read(directory + "/cmdline")[:_LONGEST_COMMAND].rstrip(b"\0").decode(errors="replace")
        cgroup = proc.read(directory + "/cgroup").decode(errors="replace")
    except OSError:
        return None
    try:
        environ = proc.read(directory + "/environ")
        if not environ and not proc.read(directory + "/cmdline"):  # it has let go of its memory since
            return None
        variables, is_rank = wanted_variables(environ), b"RANK=" in environ
        if process.name == "ssh":
            sockets = [name for name in proc.open_files(directory) if name.startswith("socket:")]
        elif with_files:
            segments = held_files.worth_noting(directory, uid, is_rank or process.name in MPI_DAEMONS)
        if with_gpus:
            gpus = sorted({name for name in proc.open_files(directory) if _GPU.fullmatch(name)})
    except PermissionError:  # another user's, or one that hides itself as sshd does
        pass
    except OSError:
        return None
    return uid, gids, command, variables, cgroup, sockets, segments, gpus, is_rank


def has_gpus() -> bool:
    """Looking through every process's open files is worth it only then."""
    devices = ["/dev/" + name for name in os.listdir("/dev")]
    return "/dev/dri" in devices or "/dev/accel" in devices or any(map(_GPU.fullmatch, devices))


def picker(names: Iterable[str]) -> Callable[[bytes], tuple[tuple[bytes, bytes], ...]]:
    """What takes some variables out of an environment. Environments hold secrets, so nothing else is ever taken."""
    pattern = re.compile(b"\0(" + "|".join(sorted(names)).encode() + b")=([^\0]{0,1024})")
    return lambda environ: tuple(pattern.findall(b"\0" + environ))


wanted_variables = picker(WANTED)


def environment(variables: Sequence[tuple[bytes, bytes]]) -> dict[str, str]:
    """The first of two equal names wins, as it does for getenv."""
    return {name.decode(): value.decode(errors="replace") for name, value in reversed(variables)}
