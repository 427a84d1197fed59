# SPDX-License-Identifier: GPL-3.0-or-later
"""Ansible only warns of a `!` in --limit that matches nothing, so `!fragle` would spare no host. We refuse it."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from ..module_utils import hostlist
from ..module_utils.errors import UsageError
from . import ansible_internals, near_misses


def check(
    inventory: Any,
    is_partial: bool,
    names_a_host: Callable[[str], bool] = lambda pattern: False,
    is_at_stake: Callable[[str], bool] = lambda entry: True,
) -> list[str]:
    """Raise UsageError for an exclusion that spares nothing. `names_a_host` can vouch for one that Ansible lacks.

    An inventory `is_partial` under AWX, which leaves out disabled hosts, empty groups and other slices. Only a near
    miss of a group, or of an entry that `is_at_stake`, is refused then. Each of the others gets a note.
    """
    notes = []
    for pattern in ansible_internals.limit_patterns(inventory):
        if not pattern.startswith("~") and re.search(r"[:\s]!", pattern):  # with a comma, Ansible splits at no colon
            raise UsageError(f"Ansible reads {pattern!r} in the limit as one name. Put a comma before each exclusion.")
        excluded = pattern[1:]
        if not pattern.startswith("!") or _is_in_inventory(excluded, inventory) or names_a_host(excluded):
            continue
        near = _one_slip_away(excluded, [*inventory.groups, *inventory.hosts])
        meant = next((name for name in near if not is_partial or name in inventory.groups or is_at_stake(name)), None)
        problem = f"{pattern!r} in the limit matches no host or group"
        if meant or not is_partial:
            advice = f"Did you mean !{meant}?" if meant else "Correct it, or take it out."
            raise UsageError(f"{problem}, so it would spare nothing. {advice}")
        notes.append(f"{problem} of this job's inventory, and spared nothing here.")
    return notes


def matches(pattern: str, names: Collection[str]) -> bool:
    """Whether a name, a shell pattern or a ~regular expression fits any of the names, as Ansible reads it."""
    expression = pattern[1:] if pattern.startswith("~") else fnmatch.translate(pattern)
    try:
        return any(map(re.compile(expression).match, names))
    except re.error:
        return False


def as_host_list(pattern: str) -> list[str]:
    """To Ansible, node[1-3] is a slice of a group named node. After a `!`, it was meant to spare three hosts."""
    try:
        return hostlist.expand(pattern)
    except UsageError:
        return []


def _is_in_inventory(pattern: str, inventory: Any) -> bool:
    """A group counts while it is empty, as one for hosts under repair mostly is."""
    hosts = inventory.get_hosts(pattern, ignore_limits=True, ignore_restrictions=True)
    return bool(hosts) or matches(pattern, inventory.groups)


def _one_slip_away(typed: str, names: Sequence[str]) -> Iterator[str]:
    """The names that are one slip away. Those of a series, as gpu7 and gpu17 or rack_a and rack_b, are no slips."""
    for name in map(str, names):
        is_of_a_series = re.sub(r"\d", "", name) == re.sub(r"\d", "", typed) or name[:-1] == typed[:-1]
        if not is_of_a_series and near_misses.is_within(typed.lower(), name.lower(), slips=1):
            yield name
