# SPDX-License-Identifier: GPL-3.0-or-later
"""Which members are in use: something that is not being ended is connected to them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from .observation import Observation
from .snapshot import Connection, Identity, Process, Role
from .tracing import Trace
from .verdicts import Finding, Verdict

_NOT_SERVERS = (Role.CLIENT, Role.LAUNCHER, Role.MPI_DAEMON)


def whose_connections_matter(findings: Mapping[str, Sequence[Finding]], traced: Trace) -> dict[str, list[int]]:
    """By host, the pids of all that is condemned, if any of it may be a server. The others may be its clients."""
    condemned = _condemned(findings)
    if not any(_may_be_server(host, each, traced) for host, some in condemned.items() for each in some):
        return {}
    return {host: [each.process.pid for each in some] for host, some in condemned.items()}


def _may_be_server(host: str, finding: Finding, traced: Trace) -> bool:
    """The scheduler ends what it tracks whoever is connected, and an MPI serves only itself."""
    traits, found = finding.process.traits, traced.processes[host][finding.process.pid]
    if traits.role == Role.SHARED_SSH:
        return True
    return not (found.tracked_by or found.in_launch or traits.is_rank or traits.role in _NOT_SERVERS)


def _condemned(findings: Mapping[str, Sequence[Finding]]) -> dict[str, list[Finding]]:
    """By host, what is to be ended, or would be if its host were not set to only report."""
    found = {
        host: [each for each in some if each.to_end or each.verdict is Verdict.MEMBER]
        for host, some in findings.items()
    }
    return {host: some for host, some in found.items() if some}


def in_use(
    observation: Observation, traced: Trace, findings: Mapping[str, Sequence[Finding]]
) -> dict[str, set[Identity]]:
    """By host, the condemned processes that have a client which is not condemned."""
    condemned = _condemned(findings)
    clients = set(_ends_of_condemned(observation, condemned))
    busy = _shared_connections_that_stay(observation, condemned)
    found: dict[str, set[Identity]] = {}
    for host, some in condemned.items():
        serving = {each.pid for each in observation.connections.get(host, ()) if _has_other_client(host, each, clients)}
        for finding in some:
            serves = finding.process.pid in serving and _may_be_server(host, finding, traced)
            if serves or not busy.isdisjoint(finding.process.traits.started_via):
                found.setdefault(host, set()).add(finding.process.identity)
    return found


def _ends_of_condemned(
    observation: Observation, condemned: Mapping[str, Sequence[Finding]]
) -> Iterator[tuple[str, str]]:
    for host, connections in observation.connections.items():
        pids = {finding.process.pid for finding in condemned.get(host, ())}
        for connection in connections:
            if connection.pid in pids:
                yield _end(host, connection.local), _end(host, connection.remote)


def _has_other_client(host: str, connection: Connection, clients: set[tuple[str, str]]) -> bool:
    return connection.accepted and (_end(host, connection.remote), _end(host, connection.local)) not in clients


def _end(host: str, address: str) -> str:
    """Unix sockets and loopback addresses mean another thing on every host."""
    return f"{host} {address}" if address.startswith(("unix ", "127.", "::1 ")) else address


def _shared_connections_that_stay(observation: Observation, condemned: Mapping[str, Sequence[Finding]]) -> set[str]:
    """What runs through a shared ssh connection may be anyone's for as long as its master is not to be ended."""
    if not condemned:
        return set()
    links: set[str] = set()
    for host, snapshot in observation.snapshots.items():
        masters: list[Process] = [process for process in snapshot.processes if process.traits.shared_links]
        doomed = {finding.process.pid for finding in condemned.get(host, ())} if masters else ()
        links.update(link for master in masters if master.pid not in doomed for link in master.traits.shared_links)
    return links
