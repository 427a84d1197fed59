# SPDX-License-Identifier: GPL-3.0-or-later
"""What a scheduler leaves on a job's processes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ...decide.runs import Run

Environment = Mapping[str, str]


class Supervision(NamedTuple):
    """What a supervisor looks after."""

    run: Run
    gid: int | None = None  # an extra group that it gives to the job's processes
    script: int | None = None  # the pid of the job itself, if its other children are prologs and epilogs; 0 for none


class Suspect(NamedTuple):
    """A process that has a supervisor's name."""

    pid: int
    uid: int
    start: int
    leader: bool  # of its session
    argv: Sequence[str]
    children: Sequence[Environment]


def _nothing(*_: object) -> None:
    return None


class Marks(NamedTuple):
    scheduler: str
    variables: Sequence[str]  # patterns for all that is ever read from an environment; the first is the job's id
    named: Callable[[Environment], Run | None]  # the job, if the variables agree with each other
    daemons: Sequence[str] = ()  # names as /proc/PID/comm has them: 15 characters at most
    supervisors: Sequence[str] = ()
    supervision: Callable[[Suspect], Supervision | None] = _nothing  # None if it only has the name; it may read files
    # Daemons that start all jobs themselves. The first process that one starts for a job stands for its supervisor.
    starters: Sequence[str] = ()
    in_cgroup: Callable[[str], Run | None] = _nothing  # given /proc/PID/cgroup
    array: Callable[[Environment], Run | None] = _nothing
    cluster: Callable[[], str | None] = _nothing  # the one that this host's own settings name
    restart: str = ""  # the variable that counts requeues
    hook: str = ""  # a variable whose value starts with "epilog" in one. A task keeps its prolog's value.
    alias: str = ""  # a variable with the name that the job's cgroup has instead of its id
