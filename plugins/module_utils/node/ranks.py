# SPDX-License-Identifier: GPL-3.0-or-later
"""Find this host's MPI ranks, from /proc alone: a tool that connects to a launcher can crash its job."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ..decide import mpi
from ..decide.mpi.base import Rank
from ..decide.snapshot import Role
from . import details, proc, timed_reads
from .survey import survey
from .usage import cpu_shares

_rank_variables = details.picker({*details.WANTED, *(name for each in mpi.ALL for name in each.rank_variables)})
_LIBRARIES = (b"/libmpi", b"/liblam")


class Candidate(NamedTuple):
    """A process that has a rank's variables."""

    pid: int
    rank: Rank
    has_library: bool  # so it is the program, and not a script or a tool around it


def answer(uids: Collection[int] | None, clusters: Mapping[str, Sequence[str]], sample: float) -> list[Any]:
    """The survey, the candidates, and each one's share of a CPU over `sample` seconds."""
    snapshot = survey(uids, clusters, with_site=True)
    pids = [
        p.pid for p in snapshot.processes if p.traits.role in ("", Role.MPI_DAEMON, Role.LAUNCHER) and p.state != "Z"
    ]
    read = timed_reads.each([pid for pid in pids if pid not in snapshot.own], _read)
    candidates = [(pid, *found) for pid, found in read if isinstance(found, tuple)]
    return [snapshot.encode(), candidates, cpu_shares([pid for pid, *_ in candidates], sample)]


def _read(pid: int) -> tuple[tuple[Any, ...], bool] | None:
    try:
        stat = proc.stat(pid)
        if not stat or stat.forked:  # a rank is always a program that was started, never a copy of its parent
            return None
        directory = proc.memory_directory(stat)
        env = details.environment(_rank_variables(proc.read(directory + "/environ")))
        rank = next(filter(None, (each.rank(env) for each in mpi.ALL)), None)
        if not rank:
            return None
        maps = proc.read(directory + "/maps")
    except OSError:
        return None
    return tuple(rank), any(library in maps for library in _LIBRARIES)
