# SPDX-License-Identifier: GPL-3.0-or-later
"""MPI launches that no job claims: is the launcher still there? Pure functions of the surveys and the listing."""

from __future__ import annotations

import ipaddress
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ..decide import links
from ..decide.evidence import Standing
from ..decide.mpi.base import Launch
from ..decide.runs import Run
from ..decide.snapshot import Process, Role, Snapshot
from ..hostlist import Names, short
from ..schedulers.base import Job

ALIVE = "its launcher is alive"
GONE = "its launcher is gone"
UNASKED = "its launcher's host could not be asked"
EXPLAINED = "its launcher is gone, but a live job of its owner could have started it"


@dataclass
class Trace:
    """What the surveys show of one launch."""

    link: str
    launch: Launch
    oldest: float = math.inf
    claims: set[Run] = field(default_factory=set)
    firm: bool = False  # more than variables tie it to a job
    sheltered: bool = False
    bearers: list[tuple[str, Process]] = field(default_factory=list)

    @property
    def uid(self) -> int:
        return links.owner(self.link)


def traces(snapshots: Mapping[str, Snapshot], standings: Mapping[str, Mapping[int, Standing]]) -> list[Trace]:
    """Every launch with a process that no scheduler tracks."""
    found: dict[str, Trace | None] = {}
    for host, snapshot in snapshots.items():
        for process in snapshot.processes:
            standing = standings[host][process.pid]
            if standing.anchor or process.state in "ZX":
                continue
            for link in process.traits.started_via:
                if link not in found:
                    launch = links.parse_launch(link)
                    found[link] = Trace(link, launch) if launch else None
                if trace := found[link]:
                    trace.oldest = min(trace.oldest, snapshot.born(process))
                    trace.sheltered |= bool(standing.shelter)
                    trace.firm |= any(claim.firm for claim in standing.claims)
                    trace.claims.update(claim.run for claim in standing.claims)
                    trace.bearers.append((host, process))
    return [trace for trace in found.values() if trace]


def addresses(launch: Launch) -> list[str]:
    """The launcher's addresses, spelled as a survey spells a host's. Empty if the launch gives a name."""
    try:
        parsed = [ipaddress.ip_address(text.strip("[]")) for text in launch.hosts.split(",")]
    except ValueError:
        return []
    return [each.packed.hex() if each.version == 6 else str(each) for each in parsed if not each.is_loopback]


class Locator:
    """Finds a launcher's host among those surveyed."""

    def __init__(self, snapshots: Mapping[str, Snapshot]) -> None:
        self._hosts = {**{snapshot.hostname: host for host, snapshot in snapshots.items()}, **{h: h for h in snapshots}}
        self._names = Names(self._hosts)
        self._by_address: dict[str, set[str]] = {}
        for host, snapshot in snapshots.items():
            for address in snapshot.site.addresses if snapshot.site else ():
                self._by_address.setdefault(address, set()).add(host)

    def find(self, launch: Launch) -> str | None:
        # Every host may have the same address on a container bridge, so only one that has them all will do.
        if listed := addresses(launch):
            hosts = set.intersection(*(self._by_address.get(address, set()) for address in listed))
        else:
            hosts = {self._hosts[name] for name in self._names.matches(launch.hosts)}
        return min(hosts) if len(hosts) == 1 else None


def shows_launcher(trace: Trace, snapshot: Snapshot) -> bool:
    """Whether the launcher's host shows any sign of it. One that merely looks like it counts."""
    own = {process.pid: process for process in snapshot.processes if process.uid == trace.uid and process.state != "Z"}
    for process in own.values():
        if trace.link in process.traits.opened_links:
            parent = own.get(process.ppid)
            has_parent = parent and parent.traits.role != Role.DAEMON
            if process.traits.role == Role.LAUNCHER or (process.traits.role == Role.CLIENT and has_parent):
                return True
    return bool(candidates(trace, snapshot))


def candidates(trace: Trace, snapshot: Snapshot) -> set[int]:
    """The pids that may be a launcher which holds no link any more; 0 for one that could not be told."""
    if trace.launch.port:
        ports = snapshot.site.ports or () if snapshot.site else ()
        return {pid for uid, port, pid in ports if uid == trace.uid and str(port) == trace.launch.port}
    # A launch that names no port names its launcher's pid, which in a container is not the one that we see.
    return {
        process.pid
        for process in snapshot.processes
        if process.uid == trace.uid and process.state != "Z" and snapshot.born(process) <= trace.oldest + 1
        if process.traits.role == Role.LAUNCHER or str(process.pid) == trace.launch.serial
    }


def certain_launcher(trace: Trace, snapshot: Snapshot) -> Process | None:
    pids = candidates(trace, snapshot)
    certain = len(pids) == 1 and (trace.launch.port or str(min(pids)) == trace.launch.serial)
    return next((process for process in snapshot.processes if process.pid in pids), None) if certain else None


def fate(
    trace: Trace,
    snapshot: Snapshot | None,
    standings: Mapping[int, Standing],
    jobs: Iterable[Job],
    kept_since: Callable[[Run], float],
) -> str:
    """Given the launcher's host as surveyed, and the live jobs that hold it."""
    if snapshot and shows_launcher(trace, snapshot):
        return ALIVE
    if not (snapshot and snapshot.site) or snapshot.site.ports is None:
        return UNASKED
    # Jobs do start helpers with an mpirun that then exits. Those of a scheduler that we did not ask count too.
    starts = [min(job.started or 0, kept_since(job.run)) for job in jobs if job.uid in (trace.uid, None)]
    starts += [snapshot.born(p) for p in snapshot.processes if p.uid == trace.uid and standings[p.pid].anchor]
    return EXPLAINED if any(start <= trace.oldest for start in starts) else GONE


def label(trace: Trace, host: str) -> str:
    return f"{trace.launch.mpi} on {host}:{trace.launch.port or trace.launch.serial}"


def holders(jobs: Sequence[Job]) -> dict[str, list[Job]]:
    """The live jobs on each host, by its short name."""
    found: dict[str, list[Job]] = {}
    for job in jobs:
        for host in filter(None, (*job.hosts, job.session)) if job.alive else ():
            found.setdefault(short(host), []).append(job)
    return found
