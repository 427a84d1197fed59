# SPDX-License-Identifier: GPL-3.0-or-later
"""Put the hosts' processes together as launches and their ranks. Pure functions.

A rank's variables give its number, but its wrappers and children have them too, so one process is chosen for each
rank. Ranks belong to one launch if they have the same name for it, the same owner and the same job.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..decide import links
from ..decide.evidence import ProcessEvidence
from ..decide.mpi.base import Rank
from ..decide.runs import Run
from ..decide.snapshot import Process, Role
from ..node.ranks import Candidate
from . import starters
from .views import HostProcesses, Member, Namespace, View, launch_name, program_of

_SHELLS = {"sh", "bash", "dash", "ksh", "zsh", "csh", "tcsh", "env", "setsid", "time"}


class _RankIdentity(NamedTuple):
    """Processes of one host that agree in all of this are one rank, with its wrappers and children."""

    rank: Rank
    uid: int
    run: Run | None
    link: str | None  # to the launcher; None if the process has no daemon above it


def assemble(views: Mapping[str, View], evidence: Mapping[str, Mapping[int, ProcessEvidence]]) -> list[Namespace]:
    """Every launch that has a rank on these hosts."""
    hosts = {host: HostProcesses(host, view, evidence[host]) for host, view in views.items()}
    namespaces = _reunite(_group_ranks(hosts.values()))
    _share_ranks_among_components(namespaces)
    namespaces = starters.attach(namespaces, hosts)
    for namespace in namespaces:
        _number(namespace)
    return namespaces


def _group_ranks(hosts: Iterable[HostProcesses]) -> list[Namespace]:
    namespaces: dict[tuple[object, ...], Namespace] = {}
    for host in hosts:
        for identity, process in _ranks(host):
            rank = identity.rank
            name = rank.namespace or launch_name(rank.mpi, identity.link)
            # Two launchers that had the same pid give the same name. A rank's own link tells them apart.
            key = (name, identity.uid, identity.run, *_launch_links([process]))
            if key not in namespaces:
                namespaces[key] = Namespace(name, rank.mpi, identity.uid, identity.run)
            namespace = namespaces[key]
            namespace.size = namespace.size or rank.size
            namespace.links.update(_launch_links(host.lineage(process)))
            cpu = host.view.cpu.get(process.pid)
            namespace.ranks.append(Member(host.host, process, rank.rank, rank.local_rank, cpu))
    return list(namespaces.values())


def _launch_links(processes: Iterable[Process]) -> list[str]:
    """The links to a launcher by which these processes were started, in their order."""
    found = [link for process in processes for link in process.traits.started_via]
    return [link for link in dict.fromkeys(found) if not links.is_connection(link)]


def _ranks(host: HostProcesses) -> Iterator[tuple[_RankIdentity, Process]]:
    """One process for each rank, out of all that have its variables."""
    alike: dict[_RankIdentity, list[Candidate]] = {}
    for candidate in host.view.candidates:
        process = host.by_pid[candidate.pid]
        if process.traits.role != Role.MPI_DAEMON:
            nearest_link = next(iter(_launch_links(host.lineage(process))), None)
            identity = _RankIdentity(candidate.rank, process.uid, host.run_of(process), nearest_link)
            alike.setdefault(identity, []).append(candidate)
    # A helper that has detached from its rank has the rank's variables and no daemon above it.
    detached_helpers = {identity._replace(link=None) for identity in alike if identity.link}
    for identity, candidates in alike.items():
        if identity not in detached_helpers and not _is_job_submitted_by_a_rank(host, candidates):
            yield identity, _the_rank_itself(host, candidates)


def _is_job_submitted_by_a_rank(host: HostProcesses, candidates: Sequence[Candidate]) -> bool:
    """Such a job's script has the rank's variables. Only srun's own ranks are children of a job's supervisor."""
    if candidates[0].rank.mpi == "srun":
        return False
    parents = [host.by_pid.get(host.by_pid[candidate.pid].ppid) for candidate in candidates]
    return any(parent and parent.traits.supervises for parent in parents)


def _the_rank_itself(host: HostProcesses, candidates: Sequence[Candidate]) -> Process:
    """The oldest process that has an MPI library, or else the oldest that is not a shell."""

    def preference(candidate: Candidate) -> tuple[bool, bool, int, int]:
        process = host.by_pid[candidate.pid]
        return not candidate.has_library, program_of(process) in _SHELLS, process.start, process.pid

    return host.by_pid[min(candidates, key=preference).pid]


def _reunite(namespaces: Sequence[Namespace]) -> list[Namespace]:
    """Ranks that have lost their daemon, or the tie to their job, belong to the one launch that lacks them."""
    kept: list[Namespace] = []
    for namespace in sorted(namespaces, key=lambda each: (not each.links, each.run is None)):
        homes = []
        if not (namespace.links and namespace.run):
            homes = [other for other in kept if _could_be_part_of(namespace, other)]
        if len(homes) == 1:
            homes[0].ranks += namespace.ranks
        else:
            kept.append(namespace)
    return kept


def _could_be_part_of(part: Namespace, whole: Namespace) -> bool:
    if (part.mpi, part.uid, part.size) != (whole.mpi, whole.uid, whole.size):
        return False
    if part.run not in (None, whole.run) or not part.numbers.isdisjoint(whole.numbers):
        return False
    return part.is_unnamed or (part.name == whole.name and part.links <= whole.links)


def _share_ranks_among_components(namespaces: Sequence[Namespace]) -> None:
    """One launch can span several jobs. It is listed under each, and the other jobs' ranks are not missing."""
    launches: dict[tuple[object, ...], list[Namespace]] = {}
    for namespace in namespaces:
        if namespace.run and not namespace.is_unnamed:
            key = (namespace.name, namespace.uid, namespace.size, frozenset(namespace.links))
            launches.setdefault(key, []).append(namespace)
    for components in launches.values():
        numbers = [member.rank for component in components for member in component.ranks]
        if len(components) > 1 and len(set(numbers)) == len(numbers):  # a number twice means two launches
            for component in components:
                component.elsewhere = set(numbers)


def _number(namespace: Namespace) -> None:
    """Give a lone rank with no number the one that is missing, and count local ranks where the MPI does not."""
    ranks = namespace.ranks
    unnumbered = [index for index, member in enumerate(ranks) if member.rank is None]
    if len(unnumbered) == 1 and len(missing := namespace.missing) == 1:
        ranks[unnumbered[0]] = ranks[unnumbered[0]]._replace(rank=missing[0])
    ranks.sort(key=lambda member: (member.rank is None, member.rank, member.host, member.process.pid))
    seen_on_host: Counter[str] = Counter()
    for index, member in enumerate(ranks):
        if member.local_rank is None:
            ranks[index] = member._replace(local_rank=seen_on_host[member.host])
        seen_on_host[member.host] += 1
