# SPDX-License-Identifier: GPL-3.0-or-later
"""Who is who: each host's name in the scheduler, its address, its inventory entry and its state.

One machine can go by many names. Given `NodeName=gpu[1-2] NodeHostname=node1 NodeAddr=10.0.0.1` and an inventory with
`first ansible_host=node1`, each of gpu1, gpu2, node1, 10.0.0.1 and first resolves to the same Host, whose name is gpu1.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ..hostlist import Names, natural, same_host

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class HostState(enum.IntEnum):
    """What the scheduler believes, from the most alive to the least."""

    UP = 0  # or drained, or in any other state in which it should answer
    DOWN = 1  # it may not answer
    OFF = 2  # powered down, so it has no processes


class Node(NamedTuple):
    """A place where jobs run, as its scheduler describes it. Several nodes may be one machine."""

    name: str
    hostname: str = ""  # the machine's own name, if that is another
    address: str = ""  # where the scheduler reaches it, if not at its hostname
    state: HostState = HostState.UP
    reason: str = ""  # why it is not up


class Host(NamedTuple):
    """A machine."""

    name: str  # that of its first node. Results and logs use it.
    nodes: tuple[str, ...]  # empty if the scheduler does not have this machine
    hostname: str
    address: str
    state: HostState = HostState.UP
    reason: str = ""
    entry: str = ""  # its name in the inventory
    listed_as: str = ""  # the spelling by which the inventory found it

    @property
    def spellings(self) -> list[str]:
        """Every name of the machine, the best one to connect to first."""
        # Names come before the address, because ssh_config and known_hosts are written for names.
        first = self.name if same_host(self.name, self.hostname) else self.hostname
        return list(dict.fromkeys([first, self.hostname, *self.nodes, self.address]))

    @property
    def routes(self) -> list[str]:
        """Where to try to connect, in order. A node's name may be no host name at all, or another machine's."""
        return list(dict.fromkeys([self.listed_as or self.spellings[0], self.hostname, self.address]))


class Resolver:
    """The machines behind some nodes. `entries` gives the inventory's entries for a name or an address, if any."""

    def __init__(self, nodes: Iterable[Node], entries: Callable[[str], Sequence[str]], head: str = "localhost") -> None:
        self._entries = entries
        self._machines = _machines(nodes, head)
        self._resolved: dict[str, Host] = {}

    def names(self) -> list[str]:
        """Each of the scheduler's machines, once."""
        return [host.name for host in self._machines]

    def find(self, spelling: str) -> Host | None:
        """The scheduler's machine that goes by this name or address, if exactly one does."""
        for names, machines in self._indexes:
            matches = [spelling] if spelling in machines else names.matches(spelling)
            if matches:
                found = {host for match in matches for host in machines[match]}
                return found.pop() if len(found) == 1 else None
        return None

    def host(self, spelling: str) -> Host:
        """The machine with its inventory entry. One that the scheduler does not have is taken at its name."""
        if spelling not in self._resolved:
            host = self.find(spelling) or Host(spelling, (), spelling, spelling)
            for each in host.spellings:
                if entries := self._entries(each):
                    host = host._replace(entry=entries[0], listed_as=each)
                    break
            self._resolved[spelling] = host
        return self._resolved[spelling]

    @functools.cached_property
    def _indexes(self) -> list[tuple[Names, dict[str, list[Host]]]]:
        """By the nodes' names, and then by hostnames and addresses: the scheduler's word for a host wins."""
        by_node: dict[str, list[Host]] = {}
        by_place: dict[str, list[Host]] = {}
        for host in self._machines:
            for node in host.nodes:
                by_node.setdefault(node, []).append(host)
            for place in {host.hostname, host.address}:
                by_place.setdefault(place, []).append(host)
        return [(Names(by_node), by_node), (Names(by_place), by_place)]


def _machines(nodes: Iterable[Node], head: str) -> list[Host]:
    """Nodes that are reached at one address are one machine."""
    by_address: dict[str, dict[str, Node]] = {}
    for node in nodes:
        hostname = node.hostname or node.name
        # The scheduler's localhost is its own machine, which need not be the one that we run on.
        hostname, address = (head if each in _LOOPBACK else each for each in (hostname, node.address or hostname))
        by_address.setdefault(address.lower(), {})[node.name] = node._replace(hostname=hostname, address=address)
    return [_machine(list(some.values())) for some in by_address.values()]


def _machine(nodes: Sequence[Node]) -> Host:
    # A cloud node that is off may still show an address that has gone to another node, so it does not give the name.
    nodes = sorted(nodes, key=lambda node: (node.state is HostState.OFF, natural(node.name)))
    first, most_alive = nodes[0], min(nodes, key=lambda node: node.state)
    names = tuple(node.name for node in nodes)
    return Host(first.name, names, first.hostname, first.address, most_alive.state, most_alive.reason)
