# SPDX-License-Identifier: GPL-3.0-or-later
"""Tie an inventory's addresses to the scheduler's hosts, where no name is written the same in both."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from ..module_utils.errors import SchedulerError
from ..module_utils.hostlist import Names

if TYPE_CHECKING:
    from ..module_utils.schedulers.base import Scheduler

Locator = Callable[[Sequence[str]], Mapping[str, str]]


def locate(scheduler: Scheduler, written: Sequence[str]) -> dict[str, str]:
    """The scheduler's name for each of these names and IP addresses that leads to one of its hosts.

    The head resolves them, since a controller may not know the nodes' names. That is why inventories have addresses.
    """
    try:
        nodes = scheduler.nodes() if written else []
    except SchedulerError:  # the workflow says so, if it needs the nodes
        return {}
    places = {place: node.name for node in nodes for place in (node.hostname or node.name, node.address) if place}
    known = Names([*places, *places.values()])
    strangers = [name for name in written if not known.matches(name)]
    if not strangers:
        return {}
    found: Mapping[str, Sequence[str]] = scheduler.head.call("addresses", names=[*strangers, *places])
    node_at = {address: node for place, node in places.items() for address in found[place]}
    return {name: node_at[address] for name in strangers for address in found[name] if address in node_at}
