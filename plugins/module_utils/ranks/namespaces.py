# SPDX-License-Identifier: GPL-3.0-or-later
"""Put the hosts' processes together as launches and their ranks. Pure functions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from ..decide import links
from ..decide.evidence import ProcessEvidence
from ..decide.mpi.base import Launch, Rank
from ..decide.runs import Run
from ..decide.snapshot import Process, Role, Snapshot
from ..leftovers.launches import Locator
from ..node.ranks import Candidate

MOST_MISSING = 10_000  # a size is whatever a user's variable says
_SHELLS = {"sh", "bash", "dash", "ksh", "zsh", "csh", "tcsh", "env", "setsid", "time"}


class View(NamedTuple):
    """One host's reply."""

    snapshot: Snapshot
    candidates: Sequence[Candidate]
    cpu: Mapping[int, float]

    @classmethod
    def decode(cls, data: Sequence[Any]) -> View:
        candidates = [Candidate(pid, Rank(*rank), has_library) for pid, rank, has_library in data[1]]
        return cls(Snapshot.decode(data[0]), candidates, dict(data[2]))


class Member(NamedTuple):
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
    links: set[str] = field(default_factory=set)
    ranks: list[Member] = field(default_factory=list)
    daemons: list[Member] = field(default_factory=list)
    launcher: Member | None = None
    elsewhere: set[int | None] = field(default_factory=set)  # its ranks in other components of a heterogeneous job

    @property
    def missing(self) -> list[int]:
        present = {member.rank for member in self.ranks} | self.elsewhere
        return list(islice((rank for rank in range(self.size or 0) if rank not in present), MOST_MISSING))


def assemble(views: Mapping[str, View], standings: Mapping[str, Mapping[int, ProcessEvidence]]) -> list[Namespace]:
    spaces: dict[tuple[object, ...], Namespace] = {}
    for host, view in views.items():
        for member, rank, held in _ranks(host, view, standings[host]):
            process = member.process
            run = _run(standings[host][process.pid])
            name = rank.namespace or _name(rank.mpi, held)
            # Two launchers that had the same pid give the same name. A rank's own link tells them apart.
            key = (
                name,
                process.uid,
                run,
                *(link for link in process.traits.started_via if not links.is_connection(link)),
            )
            space = spaces.get(key) or spaces.setdefault(key, Namespace(name, rank.mpi, process.uid, run))
            space.size = space.size or rank.size
            space.links.update(held)
            space.ranks.append(member)
    found = _reunite(list(spaces.values()))
    _introduce_components(found)
    _add_the_rest(found, views, standings)
    for space in found:
        _number(space)
    return found


def _run(standing: ProcessEvidence) -> Run | None:
    strongest = max(standing.evidence, key=lambda evidence: evidence.firm, default=None)
    return strongest.subject if strongest and isinstance(strongest.subject, Run) else None


def _lineage(process: Process, processes: Mapping[int, Process]) -> Iterator[Process]:
    """The process and its ancestors, as far as they are the same user's."""
    seen = set()
    while process.pid not in seen:
        seen.add(process.pid)
        yield process
        parent = processes.get(process.ppid)
        process = parent if parent and parent.uid == process.uid else process


def _launch_links(process: Process, processes: Mapping[int, Process]) -> list[str]:
    """Its own, then its daemon's."""
    borne = (link for each in _lineage(process, processes) for link in each.traits.started_via)
    return list(dict.fromkeys(link for link in borne if not links.is_connection(link)))


def _name(mpi: str, held: Sequence[str]) -> str:
    launch = links.parse_launch(held[0]) if held else None
    return "-".join([mpi.lower().replace(" ", ""), *([launch.hosts.split(",")[0], launch.port] if launch else ["?"])])


def _ranks(host: str, view: View, standings: Mapping[int, ProcessEvidence]) -> Iterator[tuple[Member, Rank, list[str]]]:
    """One process for each rank, out of all that have its variables."""
    processes = {process.pid: process for process in view.snapshot.processes}
    alike: dict[tuple[object, ...], list[Candidate]] = {}
    held = {}
    for candidate in view.candidates:
        process = processes[candidate.pid]
        if process.traits.role != Role.MPI_DAEMON:
            held[process.pid] = _launch_links(process, processes)
            key: tuple[object, ...] = candidate.rank, process.uid, _run(standings[process.pid]), *held[process.pid][:1]
            alike.setdefault(key, []).append(candidate)

    def preference(candidate: Candidate) -> tuple[object, ...]:
        process = processes[candidate.pid]
        is_shell = process.command.partition(" ")[0].rpartition("/")[2] in _SHELLS
        return not candidate.has_library, is_shell, process.start, process.pid

    claimed = {key[:3] for key in alike if len(key) > 3}
    for key, candidates in alike.items():
        rank = candidates[0].rank
        parents = [processes.get(processes[candidate.pid].ppid) for candidate in candidates]
        # A job that a rank submitted starts with that rank's variables.
        inherited = rank.mpi != "srun" and any(parent and parent.traits.supervises for parent in parents)
        # So does a helper that left its rank, and thereby its daemon, behind.
        if not inherited and not (len(key) == 3 and key in claimed):
            pid = min(candidates, key=preference).pid
            yield Member(host, processes[pid], rank.rank, rank.local_rank, view.cpu.get(pid)), rank, held[pid]


def _reunite(spaces: list[Namespace]) -> list[Namespace]:
    """Ranks that have lost their daemon, or the tie to their job, belong to the one launch that lacks them."""
    whole: list[Namespace] = []
    for space in sorted(spaces, key=lambda space: (not space.links, space.run is None)):
        homes = [
            other
            for other in (whole if not (space.links and space.run) else ())
            if (other.mpi, other.uid, other.size) == (space.mpi, space.uid, space.size)
            if (other.name == space.name and other.links >= space.links) or space.name.endswith("-?")
            if space.run in (None, other.run) and {m.rank for m in space.ranks}.isdisjoint(m.rank for m in other.ranks)
        ]
        if len(homes) == 1:
            homes[0].ranks += space.ranks
        else:
            whole.append(space)
    return whole


def _introduce_components(spaces: Sequence[Namespace]) -> None:
    """One launch can span several jobs. It is listed under each, and the others' ranks are not missing."""
    launches: dict[tuple[object, ...], list[Namespace]] = {}
    for space in (space for space in spaces if space.run and not space.name.endswith("-?")):
        launches.setdefault((space.name, space.uid, space.size, *sorted(space.links)), []).append(space)
    for parts in launches.values():
        numbers = [member.rank for space in parts for member in space.ranks]
        for space in parts if len(parts) > 1 and len(set(numbers)) == len(numbers) else ():
            space.elsewhere = set(numbers)


def _add_the_rest(
    spaces: list[Namespace], views: Mapping[str, View], standings: Mapping[str, Mapping[int, ProcessEvidence]]
) -> None:
    """Daemons, launchers, and ranks that show no variables: zombies, and those started with `env -i`."""
    by_link: dict[str, list[Namespace]] = {}
    for space in spaces:
        for link in space.links:
            by_link.setdefault(link, []).append(space)
    locator = Locator({host: view.snapshot for host, view in views.items()})
    homes: dict[str, str | None] = {}

    def spaces_of(link: str, launch: Launch, host: str, process: Process) -> list[Namespace]:
        if link not in by_link:
            name = launch.serial or _name(launch.mpi, [link])
            spaces.append(Namespace(name, launch.mpi, process.uid, _run(standings[host][process.pid]), links={link}))
            by_link[link] = spaces[-1:]
        return by_link[link]

    for host, view in views.items():
        processes = {process.pid: process for process in view.snapshot.processes}
        ranks = [processes[candidate.pid] for candidate in view.candidates]
        around_ranks = {each.pid for rank in ranks for each in _lineage(rank, processes)}
        children: dict[int, list[Process]] = {}
        for process in processes.values():
            children.setdefault(process.ppid, []).append(process)
        for process in processes.values():
            role = process.traits.role if view.snapshot.uid in (0, process.uid) else ""
            for link in process.traits.opened_links if role in (Role.MPI_DAEMON, Role.LAUNCHER) else ():
                launch = links.parse_launch(link)
                if not launch:
                    continue
                if link not in homes:
                    homes[link] = locator.find(launch)
                if role == Role.LAUNCHER and homes[link] != host:
                    continue  # the shell that ssh put around a daemon
                # Open MPI's launcher is its own host's daemon.
                starts_ranks = role == Role.MPI_DAEMON or launch.mpi == "Open MPI"
                below = children.get(process.pid, ()) if starts_ranks else ()
                bare = [child for child in below if not child.traits.role and child.pid not in around_ranks]
                bare = [child for child in bare if not (child.state == "Z" and child.command == "[ssh]")]
                if launch.mpi == "ch_p4":  # it has no daemons: this is the rank
                    bare = [process]
                its = spaces_of(link, launch, host, process) if bare else by_link.get(link, [])
                for space in its:
                    if role == Role.MPI_DAEMON:
                        space.daemons.append(Member(host, process))
                    elif not space.launcher or process.start < space.launcher.process.start:
                        space.launcher = Member(host, process)
                if bare:
                    its[0].ranks += [Member(host, child) for child in bare]
    for space in spaces:
        space.launcher = space.launcher or _launcher_by_name(space, views, standings)


def _launcher_by_name(
    space: Namespace, views: Mapping[str, View], standings: Mapping[str, Mapping[int, ProcessEvidence]]
) -> Member | None:
    """srun and LAM's mpirun hold no link."""
    if space.mpi not in ("srun", "LAM"):
        return None
    found = []
    for host in dict.fromkeys(member.host for member in space.ranks):
        processes = {process.pid: process for process in views[host].snapshot.processes}
        for process in processes.values():
            if process.uid == space.uid and _run(standings[host][process.pid]) == space.run:
                program = process.command.partition(" ")[0].rpartition("/")[2]
                parent = processes.get(process.ppid)
                if space.mpi == "LAM":
                    is_it = space.name.endswith(f".{process.pid}") and program.startswith(("mpirun", "mpiexec"))
                else:
                    is_it = program == "srun" and not (parent and parent.command == process.command)
                found += [Member(host, process)] * is_it
    return found[0] if len(found) == 1 else None


def _number(space: Namespace) -> None:
    """Give a lone nameless rank the one number that is missing, and count local ranks where the MPI does not."""
    nameless = [index for index, member in enumerate(space.ranks) if member.rank is None]
    if len(nameless) == len(space.missing) == 1:
        space.ranks[nameless[0]] = space.ranks[nameless[0]]._replace(rank=space.missing[0])
    space.ranks.sort(key=lambda member: (member.rank is None, member.rank, member.host, member.process.pid))
    counts: dict[str, int] = {}
    for index, member in enumerate(space.ranks):
        place = counts[member.host] = counts.get(member.host, -1) + 1
        if member.local_rank is None:
            space.ranks[index] = member._replace(local_rank=place)
