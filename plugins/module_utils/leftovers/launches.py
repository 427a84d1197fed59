# SPDX-License-Identifier: GPL-3.0-or-later
"""MPI launches that no job claims: is the launcher still there? Pure functions of the surveys and the listing."""

from __future__ import annotations

import enum
import ipaddress
import math
from collections.abc import Iterable, Iterator, Mapping

from ..decide import links
from ..decide.evidence import ProcessEvidence
from ..decide.mpi.base import Launch
from ..decide.runs import Run
from ..decide.snapshot import Process, Role, Snapshot
from ..decide.tracing import Trace
from ..hostlist import Names


class Launcher(enum.Enum):
    """What has become of a launch's launcher."""

    ALIVE = "its launcher is alive"
    GONE = "its launcher is gone"
    UNKNOWN = "its launcher's host could not be asked"
    GONE_FROM_LIVE_JOB = "its launcher is gone, but a live job of its owner could have started it"


class LaunchSummary:
    """What the surveys show of one launch."""

    def __init__(self, link: str, launch: Launch) -> None:
        self.link = link
        self.launch = launch
        self.oldest = math.inf  # when its first process was born
        self.youngest = -math.inf
        self.runs: set[Run] = set()
        self.is_firm = False  # more than variables tie it to a job
        self.is_protected = False
        self.processes: list[tuple[str, Process]] = []  # each with its host

    @property
    def uid(self) -> int:
        return links.owner(self.link)

    def add(self, host: str, process: Process, born: float, found: ProcessEvidence) -> None:
        """Count one more of its processes."""
        self.oldest, self.youngest = min(self.oldest, born), max(self.youngest, born)
        self.is_protected |= bool(found.protected_because)
        self.is_firm |= found.is_firm
        self.runs.update(found.runs)
        self.processes.append((host, process))

    def label(self, host: str) -> str:
        """Its name in a report, given its launcher's host."""
        return f"{self.launch.mpi} on {host}:{self.launch.port or self.launch.serial}"


def summaries(snapshots: Mapping[str, Snapshot], traced: Trace, over: Iterable[Run]) -> list[LaunchSummary]:
    """Every launch that no live job and no login accounts for."""
    found: dict[str, LaunchSummary | None] = {}
    accounted_for, over = set(), set(over)
    for host, process, evidence in _untracked(snapshots, traced):
        for link in process.traits.started_via:
            if link in accounted_for:
                continue
            if link not in found:
                launch = links.parse_launch(link)
                found[link] = launch and LaunchSummary(link, launch)
            if summary := found[link]:
                summary.add(host, process, snapshots[host].born(process), evidence)
            if summary is None or summary.is_protected or not summary.runs <= over:
                accounted_for.add(link)
    return [summary for link, summary in found.items() if summary and link not in accounted_for]


def _untracked(snapshots: Mapping[str, Snapshot], traced: Trace) -> Iterator[tuple[str, Process, ProcessEvidence]]:
    for host, snapshot in snapshots.items():
        by_pid = traced.processes[host]
        for process in snapshot.processes:
            if not by_pid[process.pid].tracked_by and process.state not in "ZX":
                yield host, process, by_pid[process.pid]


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
        self._hosts = {snapshot.hostname: host for host, snapshot in snapshots.items()}
        self._hosts.update({host: host for host in snapshots})
        self._names = Names(self._hosts)
        self._by_address: dict[str, set[str]] = {}
        for host, snapshot in snapshots.items():
            if snapshot.site:
                for address in snapshot.site.addresses:
                    self._by_address.setdefault(address, set()).add(host)

    def find(self, launch: Launch) -> str | None:
        """The one host that fits, if there is one."""
        # Every host may have the same address on a container bridge, so only one that has them all will do.
        if listed := addresses(launch):
            hosts = set.intersection(*(self._by_address.get(address, set()) for address in listed))
        else:
            hosts = {self._hosts[name] for name in self._names.matches(launch.hosts)}
        return min(hosts) if len(hosts) == 1 else None


def shows_launcher(summary: LaunchSummary, snapshot: Snapshot) -> bool:
    """Whether the launcher's host shows any sign of it. A process that merely looks like it counts."""
    own = {process.pid: process for process in _owners_processes(summary, snapshot)}
    for process in own.values():
        if summary.link in process.traits.opened_links:
            parent = own.get(process.ppid)
            has_parent = parent is not None and parent.traits.role != Role.DAEMON
            if process.traits.role == Role.LAUNCHER or (process.traits.role == Role.CLIENT and has_parent):
                return True
    return bool(_possible_launchers(summary, snapshot))


def _owners_processes(summary: LaunchSummary, snapshot: Snapshot) -> list[Process]:
    uid = summary.uid
    return [process for process in snapshot.processes if process.uid == uid and not process.is_dead]


def _possible_launchers(summary: LaunchSummary, snapshot: Snapshot) -> set[int]:
    """The pids that may be a launcher which has lost all its children; 0 for one that could not be told."""
    launch = summary.launch
    if launch.port:
        return _listeners(snapshot, summary.uid, launch.port)
    # A launch that names no port names its launcher's pid, which in a container is not the pid that we see.
    old_enough = [each for each in _owners_processes(summary, snapshot) if snapshot.born(each) <= summary.oldest + 1]
    return {each.pid for each in old_enough if each.traits.role == Role.LAUNCHER or str(each.pid) == launch.serial}


def _listeners(snapshot: Snapshot, owner: int, number: str) -> set[int]:
    if snapshot.site is None or snapshot.site.ports is None:
        return set()
    return {pid for uid, port, pid in snapshot.site.ports if uid == owner and str(port) == number}


def certain_launcher(summary: LaunchSummary, snapshot: Snapshot) -> Process | None:
    """The launcher, if only one process can be it."""
    pids = _possible_launchers(summary, snapshot)
    if len(pids) == 1 and (summary.launch.port or str(min(pids)) == summary.launch.serial):
        return next((process for process in snapshot.processes if process.pid in pids), None)
    return None


def launcher_of(summary: LaunchSummary, snapshot: Snapshot | None, job_starts: Iterable[float]) -> Launcher:
    """Given the launcher's host as surveyed, and when each live job of the launch's owner there began."""
    if snapshot is None:
        return Launcher.UNKNOWN
    if shows_launcher(summary, snapshot):
        return Launcher.ALIVE
    if snapshot.site is None or snapshot.site.ports is None:
        return Launcher.UNKNOWN
    # Jobs do start helpers with an mpirun that then exits.
    return Launcher.GONE_FROM_LIVE_JOB if any(start <= summary.oldest for start in job_starts) else Launcher.GONE
