# SPDX-License-Identifier: GPL-3.0-or-later
"""One host's processes at one moment: what a survey returns and what verdicts are made from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .runs import Run


class Role:
    """What a process is for, where that matters to a verdict."""

    SUPERVISOR = "supervisor"  # a shepherd or step daemon: the scheduler's parent of one job's processes
    DAEMON = "daemon"  # the scheduler's or the system's
    HOOK = "hook"  # a prolog or epilog
    LOGIN = "login"
    MULTIPLEXER = "multiplexer"
    SHARED_SSH = "shared ssh"
    MPI_DAEMON = "MPI daemon"
    LAUNCHER = "launcher"
    CLIENT = "client"  # ssh and its kind


class Traits(NamedTuple):
    """All that a process shows about whose it is. The ranks of one launch have equal traits."""

    role: str = ""
    supervises: Run | None = None  # for a supervisor; the job is "?" if it could not be told
    cgroup: Run | None = None
    group: Run | None = None  # the job that now holds an extra group of this process
    names: tuple[Run, ...] = ()  # by its variables; for a supervisor, by those that the job was started with
    array: Run | None = None  # the array task, or the component (+1), that its variables name
    restart: int = 0
    opened_links: tuple[str, ...] = ()  # links that it is the source of
    started_via: tuple[str, ...] = ()  # links that it was started through
    terminal: bool = False
    service: bool = False
    unread: bool = False  # reading its environment blocked
    gids: tuple[int, ...] = ()


class Process(NamedTuple):
    pid: int
    ppid: int
    sid: int
    uid: int
    start: int  # ticks after boot
    state: str
    command: str
    traits: Traits = Traits()
    cpu: float = 0  # seconds
    memory: int = 0  # resident bytes
    gpus: Sequence[str] = ()  # the devices that it has open
    files: Sequence[str] = ()  # its MPI's shared memory and session directories


class Site(NamedTuple):
    """Where a host stands in the network and the cluster. Only surveys that ask for it have it."""

    addresses: Sequence[str] = ()
    clusters: Mapping[str, str] = {}  # by scheduler, as the host's own settings have it
    ports: Sequence[Sequence[int]] | None = None  # the uid, number and pid (or 0) of each that listens


class Snapshot(NamedTuple):
    processes: Sequence[Process]
    own: Sequence[int] = ()  # ourselves, our ancestors and our children
    uid: int = 0  # ours: any other than root sees only its own processes' environments
    hostname: str = ""
    boot_id: str = ""
    uptime: float = 0
    booted: float = 0  # the caller replaces this with the time by the head's clock
    ticks: int = 100
    vanished: int = 0  # processes that ended before they could be read
    paused: bool = False
    site: Site | None = None

    def born(self, process: Process) -> float:
        return self.booted + process.start / self.ticks

    def encode(self) -> list[Any]:
        """For JSON, with each distinct set of traits written once."""
        index: dict[Traits, int] = {}
        rows = [(*p[:7], index.setdefault(p.traits, len(index)), *p[8:]) for p in self.processes]
        return [list(index), rows, *self[1:]]

    @classmethod
    def decode(cls, data: Sequence[Any]) -> Snapshot:
        traits = [_traits(*row) for row in data[0]]
        snapshot = cls([Process._make((*row[:7], traits[row[7]], *row[8:])) for row in data[1]], *data[2:])
        return snapshot._replace(site=snapshot.site and Site(*snapshot.site))


def _traits(role: str, *fields: Any) -> Traits:
    supervises, cgroup, group, names, array, restart, holds, bears, terminal, service, unread, gids = fields
    supervises, cgroup, group, array = (Run(*run) if run else None for run in (supervises, cgroup, group, array))
    names, holds, bears = tuple(Run(*run) for run in names), tuple(holds), tuple(bears)
    return Traits(
        role, supervises, cgroup, group, names, array, restart, holds, bears, terminal, service, unread, tuple(gids)
    )
