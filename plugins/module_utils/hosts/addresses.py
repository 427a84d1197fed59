# SPDX-License-Identifier: GPL-3.0-or-later
"""Tie an inventory's addresses to the scheduler's hosts, where no name is written the same in both."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from ..errors import SchedulerError
from ..hostlist import Names
from .fleet import NodeSource
from .head import Head
from .resolver import Node

Locator = Callable[[Sequence[str]], Mapping[str, str]]


def locate(scheduler: NodeSource, written: Sequence[str]) -> dict[str, str]:
    """As `locate_among`, for the scheduler's nodes."""
    try:
        nodes = scheduler.nodes() if written else []
    except SchedulerError:  # the workflow says so, if it needs the nodes
        return {}
    return locate_among(nodes, scheduler.head, written)


def locate_among(nodes: Sequence[Node], head: Head, written: Sequence[str]) -> dict[str, str]:
    """The scheduler's name for each of these names and IP addresses that it does not use, but that leads to a node.

    The head resolves them, since a controller may not know the nodes' names. That is why inventories have addresses.
    """
    places = {place: node.name for node in nodes for place in (node.hostname or node.name, node.address) if place}
    known = Names([*places, *places.values()])
    strangers = [name for name in written if not known.matches(name)]
    if not strangers:
        return {}
    found: Mapping[str, Sequence[str]] = head.call("addresses", names=[*strangers, *places])
    node_at = {address: node for place, node in places.items() for address in found[place]}
    return {name: node_at[address] for name in strangers for address in found[name] if address in node_at}
