# SPDX-License-Identifier: GPL-3.0-or-later
"""Group the ranks of a launch by call stack, so that the odd one stands out."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..decide.snapshot import Process
from ..hostlist import fold, natural
from ..hosts.fleet import Fleet
from ..node.stacks import Stack
from ..text import count, printable, shorten, spans
from .views import Member, Namespace

SECONDS_FOR_A_HOST = 30
# C's names and their profiling twins come first, since a program's own routine may well be called mpi_setup.
_MPI_CALLS = (re.compile(r"P?MPI_([A-Z][a-z0-9_]*)"), re.compile(r"(?:p?mpi|ompi)_([a-z]\w*?)(?:_f08(?:ts)?_|_f|_)"))
_START_UP = re.compile(r"_start|__libc_start\w*")
_FRAMES_SHOWN = 6


class Frame(NamedTuple):
    function: str
    source: str  # file:line, where the program was built with -g


class Traced(NamedTuple):
    rank: int | None
    host: str
    pid: int
    stack: Stack


def of_launches(namespaces: Sequence[Namespace], fleet: Fleet) -> list[list[dict[str, Any]]]:
    """The groups of each launch. Each host is asked once, for all of its ranks."""
    by_host: dict[str, list[Process]] = {}
    for namespace in namespaces:
        for member in namespace.ranks:
            by_host.setdefault(member.host, []).append(member.process)
    requests = {
        host: {"operation": "stacks", "processes": [(p.pid, p.start) for p in processes], "seconds": SECONDS_FOR_A_HOST}
        for host, processes in by_host.items()
    }
    found = {}
    for host, reply in fleet.ask(requests, SECONDS_FOR_A_HOST).items():
        for process, fields in zip(by_host[host], reply):
            found[host, process.pid] = Stack(*fields)

    def traced(member: Member) -> Traced:
        stack = found.get((member.host, member.process.pid), Stack("wchan", [], "the host did not answer"))
        return Traced(member.rank, member.host, member.process.pid, stack)

    return [groups(list(map(traced, namespace.ranks))) for namespace in namespaces]


def essence(stack: Stack) -> tuple[Frame, ...]:
    """The frames that tell ranks apart, the innermost first.

    Ranks that wait in the same MPI call are each at another point of its polling loop, so what lies inside the call is
    left out. So is the line of the innermost frame, which changes from moment to moment.
    """
    frames = [Frame(name.partition("@")[0] or "??", os.path.basename(source)) for name, source in stack.frames]
    frames = [frame for frame in _from_mpi_call(frames) if not _START_UP.fullmatch(frame.function)]
    while frames and frames[-1].function == "??":  # start-up code with no symbols
        frames.pop()
    if frames:
        frames[0] = frames[0]._replace(source="")
    return tuple(frames)


def _from_mpi_call(frames: list[Frame]) -> list[Frame]:
    """The outermost MPI call, under its name in C, and its callers."""
    for pattern in _MPI_CALLS:
        for index in reversed(range(len(frames))):
            if call := pattern.fullmatch(frames[index].function):
                return [Frame(f"MPI_{call[1].capitalize()}", ""), *frames[index + 1 :]]
    return frames


def groups(ranks: Sequence[Traced]) -> list[dict[str, Any]]:
    """The ranks of one launch that are at the same place, the largest group first."""
    alike: dict[tuple[tuple[Frame, ...], str], list[Traced]] = {}
    for rank in ranks:
        alike.setdefault((essence(rank.stack), rank.stack.problem), []).append(rank)
    return [
        {
            "ranks": [member.rank for member in members],
            "hosts": sorted({member.host for member in members}, key=natural),
            "processes": [{"host": member.host, "pid": member.pid} for member in members],
            "frames": [frame._asdict() for frame in frames],
            "tools": sorted({member.stack.tool for member in members}),
            "problem": problem or None,
        }
        for (frames, problem), members in sorted(alike.items(), key=lambda item: -len(item[1]))
    ]


def lines(its_groups: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """Such as `0,2-63: MPI_Barrier <- main hang.c:6  (63 ranks on node[1-2])`."""
    for group in its_groups:
        where = f"{count(len(group['ranks']), 'rank')} on {shorten(fold(group['hosts']), 60)}"
        yield printable(f"{shorten(numbers(group), 200)}: {place(group)}  ({where})")


def numbers(group: Mapping[str, Any]) -> str:
    """Its ranks. Those that show no number are one question mark."""
    known = spans(rank for rank in group["ranks"] if rank is not None)
    return f"{known},?".lstrip(",") if None in group["ranks"] else known


def place(group: Mapping[str, Any]) -> str:
    """Where its ranks are, from the innermost call outwards."""
    frames = [f"{shorten(frame['function'], 80)} {frame['source']}".rstrip() for frame in group["frames"]]
    if group["problem"]:
        return f"{frames[0]} [wait channel; {group['problem']}]" if frames else f"[{group['problem']}]"
    if len(frames) > _FRAMES_SHOWN:
        frames[_FRAMES_SHOWN - 2 : -1] = ["..."]
    return " <- ".join(frames) or "??"
