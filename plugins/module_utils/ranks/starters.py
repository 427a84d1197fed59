# SPDX-License-Identifier: GPL-3.0-or-later
"""Find each launch's launcher and daemons, and below them the ranks that show no variables.

Those ranks are zombies, or were started with `env -i`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..decide import links
from ..decide.mpi.base import Launch
from ..decide.snapshot import Process, Role
from ..leftovers.launches import Locator
from .views import HostProcesses, Member, Namespace, launch_name, program_of


class _Starter(NamedTuple):
    """A launcher or an MPI daemon, and one launch that it serves."""

    process: Process
    link: str
    launch: Launch


def attach(namespaces: Sequence[Namespace], hosts: Mapping[str, HostProcesses]) -> list[Namespace]:
    """The namespaces with those processes added, and one more for each launch none of whose ranks shows variables."""
    found = list(namespaces)
    by_link: dict[str, list[Namespace]] = {}
    for namespace in namespaces:
        for link in namespace.links:
            by_link.setdefault(link, []).append(namespace)
    launcher_hosts = _LauncherHosts(hosts)
    for host in hosts.values():
        around_ranks = _ranks_and_their_ancestors(host)
        for starter in _starters(host, launcher_hosts):
            bare_ranks = _bare_ranks(host, starter, around_ranks)
            if bare_ranks and starter.link not in by_link:
                found.append(_new_namespace(host, starter))
                by_link[starter.link] = [found[-1]]
            _add(by_link.get(starter.link, []), Member(host.host, starter.process), bare_ranks)
    for namespace in found:
        namespace.launcher = namespace.launcher or _launcher_by_name(namespace, hosts)
    return found


class _LauncherHosts:
    """The host that each link leads to. Every daemon of a launch has the same link, so it is looked up once."""

    def __init__(self, hosts: Mapping[str, HostProcesses]) -> None:
        self._locator = Locator({name: host.view.snapshot for name, host in hosts.items()})
        self._found: dict[str, str | None] = {}

    def of(self, link: str, launch: Launch) -> str | None:
        if link not in self._found:
            self._found[link] = self._locator.find(launch)
        return self._found[link]


def _ranks_and_their_ancestors(host: HostProcesses) -> set[int]:
    ranks = [host.by_pid[candidate.pid] for candidate in host.view.candidates]
    return {process.pid for rank in ranks for process in host.lineage(rank)}


def _starters(host: HostProcesses, launcher_hosts: _LauncherHosts) -> Iterator[_Starter]:
    for process in host.by_pid.values():
        is_readable = host.view.snapshot.uid in (0, process.uid)
        if not is_readable or process.traits.role not in (Role.MPI_DAEMON, Role.LAUNCHER):
            continue
        for link in process.traits.opened_links:
            launch = links.parse_launch(link)
            # The shell that ssh puts around a daemon looks like a launcher, on a host that the link does not lead to.
            if launch and (process.traits.role == Role.MPI_DAEMON or launcher_hosts.of(link, launch) == host.host):
                yield _Starter(process, link, launch)


def _bare_ranks(host: HostProcesses, starter: _Starter, around_ranks: set[int]) -> list[Member]:
    """The starter's children that are not known to be anything else."""
    if starter.launch.mpi == "ch_p4":  # it has no daemons: the starter is the rank
        return [Member(host.host, starter.process)]
    # Of the launchers, only Open MPI's starts its own host's ranks.
    if starter.process.traits.role != Role.MPI_DAEMON and starter.launch.mpi != "Open MPI":
        return []
    ranks = []
    for child in host.children.get(starter.process.pid, ()):
        is_finished_ssh = child.state == "Z" and child.command == "[ssh]"
        if not (child.traits.role or child.pid in around_ranks or is_finished_ssh):
            ranks.append(Member(host.host, child))
    return ranks


def _new_namespace(host: HostProcesses, starter: _Starter) -> Namespace:
    name = starter.launch.serial or launch_name(starter.launch.mpi, starter.link)
    return Namespace(name, starter.launch.mpi, starter.process.uid, host.run_of(starter.process), links={starter.link})


def _add(namespaces: Sequence[Namespace], starter: Member, bare_ranks: Sequence[Member]) -> None:
    """Of several processes that look like the launcher, it is the oldest."""
    for namespace in namespaces:
        if starter.process.traits.role == Role.MPI_DAEMON:
            namespace.daemons.append(starter)
        elif not namespace.launcher or starter.process.start < namespace.launcher.process.start:
            namespace.launcher = starter
    if bare_ranks:
        namespaces[0].ranks += bare_ranks


def _launcher_by_name(namespace: Namespace, hosts: Mapping[str, HostProcesses]) -> Member | None:
    """srun and LAM's mpirun hold no link, so they are known by their name, if the job has only one such process."""
    if namespace.mpi not in ("srun", "LAM"):
        return None
    found = []
    for host in (hosts[name] for name in dict.fromkeys(member.host for member in namespace.ranks)):
        for process in host.by_pid.values():
            is_in_the_job = process.uid == namespace.uid and host.run_of(process) == namespace.run
            if is_in_the_job and _has_launchers_name(process, namespace, host):
                found.append(Member(host.host, process))
    return found[0] if len(found) == 1 else None


def _has_launchers_name(process: Process, namespace: Namespace, host: HostProcesses) -> bool:
    if namespace.mpi == "LAM":  # it names a launch after its mpirun's pid
        return namespace.name.endswith(f".{process.pid}") and program_of(process).startswith(("mpirun", "mpiexec"))
    parent = host.by_pid.get(process.ppid)
    is_sruns_own_copy = parent is not None and parent.command == process.command
    return program_of(process) == "srun" and not is_sruns_own_copy
