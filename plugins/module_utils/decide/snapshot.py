# SPDX-License-Identifier: GPL-3.0-or-later
"""One host's processes at one moment: what a survey returns, and what verdicts are made from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from . import codec
from .codec import crosses_the_wire
from .runs import Run

# A pid and a start time. A pid alone is used again.
Identity = tuple[int, int]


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


@crosses_the_wire
class Origin(NamedTuple):
    """Where a process was born: in a scheduler's service, or in an ssh session."""

    scheduler: str = ""
    source: str = ""  # the address that the ssh came from
    since: int = 0  # when the session began, in ticks after boot
    terminal: bool = False  # the session had one


@crosses_the_wire
class Connection(NamedTuple):
    """One end of a TCP or Unix connection."""

    pid: int  # it holds the socket, or the one that listens for it
    local: str
    remote: str
    accepted: bool = False  # this is the server's end


@crosses_the_wire
class Traits(NamedTuple):
    """All that a process shows about whose it is. The ranks of one launch have equal traits."""

    role: str = ""
    supervises: Run | None = None  # for a supervisor; the job is "?" if it could not be told
    cgroup: Run | None = None
    group: Run | None = None  # the job that now holds an extra group of this process
    named_jobs: tuple[Run, ...] = ()  # by its variables; for a supervisor, by those that the job was started with
    array: Run | None = None  # the array task, or the component (+1), that its variables name
    restart: int = 0
    opened_links: tuple[str, ...] = ()  # ssh connections and MPI launches that it is the source of
    started_via: tuple[str, ...] = ()  # those that it was started through
    terminal: bool = False
    service: bool = False
    unread: bool = False  # reading its environment blocked
    gids: tuple[int, ...] = ()
    adopted: bool = False  # pam_slurm_adopt put it in its cgroup, and may have had to guess the job
    mpi_rank: bool = False  # its variables are an MPI rank's, though they name no launch. No verdict rests on it.
    origin: Origin | None = None
    is_rank: bool = False  # it has the variables of a rank, of any MPI or of PyTorch
    shared_links: tuple[str, ...] = ()  # the connections that it is the ssh master of


@crosses_the_wire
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
    group: int = 0  # its process group
    forked: bool = False  # it is a copy of its parent, and has run no program of its own
    wait_channel: str = ""  # where in the kernel it waits, if it is in state D
    stuck: bool = False  # it has been killed or is exiting, and stays in state D

    @property
    def identity(self) -> Identity:
        return self.pid, self.start

    @property
    def is_dead(self) -> bool:
        """A zombie holds nothing, and no signal can end it."""
        return self.state in "ZX"


@crosses_the_wire
class Site(NamedTuple):
    """Where a host stands in the network and the cluster. Only surveys that ask for it have it."""

    addresses: Sequence[str] = ()
    clusters: Mapping[str, str] = {}  # by scheduler, as the host's own settings have it
    ports: Sequence[Sequence[int]] | None = None  # the uid, number and pid (or 0) of each that listens


@crosses_the_wire
class HostSettings(NamedTuple):
    """What a host's own settings say about runs that nobody asked for."""

    enforce: bool = True
    keep_strays: bool = False
    min_age: float = 0
    exempt_users: tuple[str, ...] = ()
    exempt_groups: tuple[str, ...] = ()
    exempt_commands: tuple[str, ...] = ()
    exempt_rules: tuple[str, ...] = ()


@crosses_the_wire
class Snapshot(NamedTuple):
    processes: Sequence[Process]
    own: Sequence[int] = ()  # jobwarden itself, its ancestors and its children
    uid: int = 0  # jobwarden's: any other than root sees only its own processes' environments
    hostname: str = ""
    boot_id: str = ""
    uptime: float = 0
    booted: float = 0  # the caller replaces this with the time by the head's clock
    ticks: int = 100
    vanished: int = 0  # processes that ended before they could be read
    paused: bool = False
    site: Site | None = None
    settings: HostSettings = HostSettings()
    clock_error: float = 0  # seconds by which the host's clock surely differs from the head's
    is_partial: bool = False  # /proc is mounted with hidepid, and hides even some of jobwarden's user's own processes

    def born(self, process: Process) -> float:
        """When a process started, by the head's clock."""
        return self.booted + process.start / self.ticks

    @property
    def taken(self) -> float:
        """When the survey ended, by the head's clock."""
        return self.booted + self.uptime

    def oldest_first(self) -> list[Process]:
        """The processes, with each parent before its children."""
        return sorted(self.processes, key=lambda process: (process.start, process.pid))

    def encode(self) -> dict[str, Any]:
        """For JSON. There may be tens of thousands of processes, so they go as named columns."""
        columns: dict[str, Any] = dict(zip(Process._fields, zip(*self.processes)))
        distinct: dict[Traits, int] = {}
        columns["traits"] = [distinct.setdefault(traits, len(distinct)) for traits in columns.get("traits", ())]
        return {"columns": columns, "rest": codec.encode([self._replace(processes=()), list(distinct)])}

    @classmethod
    def decode(cls, data: Mapping[str, Any]) -> Snapshot:
        """The reverse of `encode`."""
        rest: tuple[Snapshot, Sequence[Traits]] = codec.decode(data["rest"])
        snapshot, distinct = rest
        columns = {**data["columns"], "traits": [distinct[number] for number in data["columns"]["traits"]]}
        rows = zip(*(columns.get(name, ()) for name in Process._fields))
        return snapshot._replace(processes=list(map(Process._make, rows)))
