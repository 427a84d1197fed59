# SPDX-License-Identifier: GPL-3.0-or-later
"""Which hosts a playbook's sweep visits, and which it should have visited and cannot."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..module_utils.errors import UsageError
from ..module_utils.hostlist import fold
from ..module_utils.hosts.fleet import Fleet
from ..module_utils.hosts.resolver import Host, HostState
from ..module_utils.text import shorten
from .inventory import Inventory

_MISSING = "it is not in the inventory, or is disabled in AWX"
_UNMATCHED = "neither its name nor its address is that of one of the scheduler's hosts"


class Scope(NamedTuple):
    """The hosts of one sweep."""

    hosts: Sequence[str] | None  # None for all of the scheduler's
    not_covered: Mapping[str, str] = {}  # each with the reason. They count as hosts that failed.
    notes: Sequence[str] = ()


def choose(inventory: Inventory, fleet: Fleet, named: Sequence[str] | None, sliced: bool, is_whole: bool) -> Scope:
    """`named` is the option `hosts`. `is_whole` says that the inventory is meant to have every node.

    A host with no entry is swept only if it is named, since the protections that its entry would have are not known.
    """
    if named is not None:
        if not named:
            raise UsageError("the list of hosts to sweep is empty. Leave it out to sweep them all")
        return Scope(named)
    hosts = inventory.hosts_to_visit()
    if sliced:
        return Scope(hosts or [])
    if hosts is None:
        return Scope(None)
    return _from_inventory(inventory, fleet, hosts, is_whole)


def _from_inventory(inventory: Inventory, fleet: Fleet, hosts: Sequence[str], is_whole: bool) -> Scope:
    selected = fleet.select(hosts)
    left_out = _left_out(inventory, fleet, {*selected.hosts, *selected.excluded})
    missing = [host.name for host in left_out if not host.entry]
    # While a host has no entry, a compute entry that fits no host may be that one, under a name that we cannot match.
    unmatched = [name for name in selected.foreign if missing and inventory.is_in_compute_group(name)]
    not_covered = dict.fromkeys(unmatched, _UNMATCHED)
    if inventory.is_limited:
        not_covered.update(dict.fromkeys(fleet.select(inventory.unknown_in_limit()).excluded, _MISSING))
        return Scope(hosts, not_covered)
    if is_whole:
        not_covered.update(dict.fromkeys(missing, _MISSING))
    others = fold(host.name for host in left_out if host.name not in not_covered)
    notes = [f"{shorten(others, 200)}: not among the inventory's compute hosts, and not swept."] if others else []
    return Scope(hosts, not_covered, notes)


def _left_out(inventory: Inventory, fleet: Fleet, chosen: set[str]) -> list[Host]:
    """The scheduler's other hosts, but for those that are down or that a `!` names."""
    others = [fleet.host(name) for name in fleet.everywhere() if name not in chosen and not inventory.is_refused(name)]
    return [host for host in others if host.state is HostState.UP]
