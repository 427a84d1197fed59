# SPDX-License-Identifier: GPL-3.0-or-later
"""What a host says of its ranks, and the records that a list of ranks is made of."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from ..decide import links
from ..decide.evidence import ProcessEvidence
from ..decide.mpi.base import Rank
from ..decide.runs import Run
from ..decide.snapshot import Process, Snapshot
from ..node.ranks import Candidate

MOST_MISSING = 10_000  # a size is whatever a user's variable says
_UNNAMED = "-?"


class View(NamedTuple):
    """One host's reply."""

    snapshot: Snapshot
    candidates: Sequence[Candidate]
    cpu: Mapping[int, float]  # per cent of one CPU, by pid

    @classmethod
    def decode(cls, data: Sequence[Any]) -> View:
        """From what `node.ranks.answer` returns."""
        snapshot, candidates, cpu = data
        decoded = [Candidate(pid, Rank(*rank), has_library) for pid, rank, has_library in candidates]
        return cls(Snapshot.decode(snapshot), decoded, dict(cpu))


class HostProcesses:
    """One host's processes, with their relatives and their jobs."""

    def __init__(self, host: str, view: View, evidence: Mapping[int, ProcessEvidence]) -> None:
        self.host, self.view, self._evidence = host, view, evidence
        self.by_pid = {process.pid: process for process in view.snapshot.processes}
        self.children: dict[int, list[Process]] = {}
        for process in view.snapshot.processes:
            self.children.setdefault(process.ppid, []).append(process)

    def run_of(self, process: Process) -> Run | None:
        """The job's run that the strongest evidence ties it to."""
        strongest = max(self._evidence[process.pid].evidence, key=lambda evidence: evidence.firm, default=None)
        return strongest.subject if strongest and isinstance(strongest.subject, Run) else None

    def lineage(self, process: Process) -> Iterator[Process]:
        """The process and its ancestors, as far as they are the same user's."""
        seen = set()
        current: Process | None = process
        while current and current.uid == process.uid and current.pid not in seen:
            seen.add(current.pid)
            yield current
            current = self.by_pid.get(current.ppid)


class Member(NamedTuple):
    """A process of a launch."""

    host: str
    process: Process
    rank: int | None = None  # None for a daemon, and for a rank that shows no variables
    local_rank: int | None = None
    cpu: float | None = None  # per cent of one CPU


@dataclass
class Namespace:
    """One launch."""

    name: str
    mpi: str
    uid: int
    run: Run | None
    size: int | None = None
    links: set[str] = field(default_factory=set)  # the addresses by which its daemons reach its launcher
    ranks: list[Member] = field(default_factory=list)
    daemons: list[Member] = field(default_factory=list)
    launcher: Member | None = None
    elsewhere: set[int | None] = field(default_factory=set)  # its ranks in other components of a heterogeneous job

    @property
    def is_unnamed(self) -> bool:
        """Neither its ranks nor a daemon above them say which launch it is."""
        return self.name.endswith(_UNNAMED)

    @property
    def numbers(self) -> set[int | None]:
        """Those of the ranks that were found."""
        return {member.rank for member in self.ranks}

    @property
    def missing(self) -> list[int]:
        """The numbers that no process has."""
        present = self.numbers | self.elsewhere
        return list(islice((rank for rank in range(self.size or 0) if rank not in present), MOST_MISSING))


def launch_name(mpi: str, link: str | None) -> str:
    """For an MPI that gives its launches no name: such as hydra-node1-39235, after the launcher's address."""
    prefix = mpi.lower().replace(" ", "")
    launch = links.parse_launch(link) if link else None
    if not launch:
        return prefix + _UNNAMED
    return f"{prefix}-{launch.hosts.split(',')[0]}-{launch.port}"


def program_of(process: Process) -> str:
    """The name of its program, without the directory."""
    return process.command.partition(" ")[0].rpartition("/")[2]
