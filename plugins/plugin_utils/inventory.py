# SPDX-License-Identifier: GPL-3.0-or-later
"""What an inventory and --limit say about the cluster: its head, its nodes, and which of them may be signalled."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..module_utils.errors import SetupError, UsageError
from ..module_utils.hosts.addresses import Locator
from ..module_utils.hosts.fleet import Fleet
from . import ansible_internals, awx, exclusions
from .entries import Entries
from .host_variables import CONTROLLER, HostVariables
from .playbook_options import Sources

# The hosts that a recap has added, so that they could have a line. They are no part of the site's inventory.
ADDED_GROUP = "jobwarden_added"


class Inventory:
    """Hosts come to it under any name or address, and `entries` finds them."""

    def __init__(self, task: Any, templar: Any, task_vars: Mapping[str, Any]) -> None:
        self.variables = HostVariables(task, templar, task_vars)
        self._manager = ansible_internals.inventory_of(task.get_variable_manager())
        self._is_awxs = awx.is_running_us(task_vars)
        self._limit = ansible_internals.limit_patterns(self._manager)
        added = set(self._members(ADDED_GROUP))
        self.names = dict.fromkeys(str(name) for name in self._manager.hosts if name not in added)
        compute = self._group("compute")
        self._has_compute_group = compute in self._manager.groups
        self._nodes = dict.fromkeys(self._members(compute) if self._has_compute_group else self.names)
        self._addresses: dict[str, str] = {}
        # It runs the scheduler's commands even when --limit leaves it out: a limit says where to signal.
        self.head = next(iter(self._members(self._group("head"))), CONTROLLER)
        self.meet("", lambda host: [host], lambda addresses: {})

    def meet(self, head_hostname: str, spellings_of: Callable[[str], Sequence[str]], locate: Locator) -> None:
        """Learn what only the head and the scheduler know: each machine's other names, and where addresses lead."""
        self._head_hostname, self._spellings_of = head_hostname, spellings_of
        self._located = functools.cache(lambda: locate(self._written_addresses()))
        self._entries = Entries(self.names, self._nodes, self.address, self._has_own_port)
        self._refused_entries = Entries(self._refused, (), self.address, self._has_own_port)

    # Groups

    def _group(self, role: str) -> str:
        variable = f"jobwarden_{role}_group"
        return str(self.variables.caller.get(variable) or self.variables.own(CONTROLLER).get(variable) or role)

    def _members(self, name: str) -> list[str]:
        group = self._manager.groups.get(name)
        return [str(host.name) for host in group.get_hosts()] if group else []

    def is_in_compute_group(self, name: str) -> bool:
        """Never, if there is no such group and every host is taken for a node."""
        return self._has_compute_group and name in self._nodes

    def login_hosts(self) -> list[str]:
        """The members of the login group, under their names and their addresses."""
        members = self._members(self._group("login"))
        return list(dict.fromkeys([*members, *map(self._written_address, members)]))

    def check_group(self, role: str) -> None:
        """A group that was named must be there, or we would take other hosts for its members."""
        name = self._group(role)
        if name != role and name not in self._manager.groups:
            raise UsageError(f"jobwarden_{role}_group is {name!r}, and the inventory has no such group")

    def sources(self) -> Sources:
        """Where a playbook's options can come from."""
        variables = self.variables
        nodes = {name: variables.own(name) for name in self.hosts_to_visit() or ()}
        return Sources(variables.caller, variables.typed, variables.own(CONTROLLER), variables.own(self.head), nodes)

    # The limit

    @property
    def is_limited(self) -> bool:
        """Whether --limit picks hosts. One that only leaves some out, such as `all,!node3`, does not."""
        return bool(self._picking)

    @functools.cached_property
    def _picking(self) -> list[str]:
        picking = [pattern for pattern in self._limit if not pattern.startswith("!")]
        if any(pattern in ("all", "*") for pattern in picking):
            return [pattern for pattern in picking if pattern.startswith("&")]
        return picking

    def _matching(self, pattern: str, ignore_limits: bool = True) -> list[str]:
        hosts = self._manager.get_hosts(pattern, ignore_limits=ignore_limits, ignore_restrictions=True)
        return [str(host.name) for host in hosts]

    @functools.cached_property
    def _within_limit(self) -> set[str]:
        return set(self._matching(f"all,{CONTROLLER}", ignore_limits=False))

    def _is_in_limit(self, name: str) -> bool:
        return not self._limit or name in self._within_limit

    @functools.cached_property
    def _refused(self) -> list[str]:
        """What the limit has a `!` before: entries, and names that are none and may be the scheduler's."""
        patterns = [pattern[1:] for pattern in self._limit if pattern.startswith("!")]
        return [name for pattern in patterns for name in self._matching(pattern) or exclusions.as_host_list(pattern)]

    def check_exclusions(self, fleet: Fleet, sliced: bool = False) -> list[str]:
        """Stop at a `!` that names nothing, in the inventory or in the scheduler. Returns notes."""

        def names_a_host(pattern: str) -> bool:
            listed = exclusions.as_host_list(pattern)
            if self._entries.that_mean(listed) or len(fleet.select(listed).foreign) < len(listed):
                return True
            # A host that has no entry is outside any limit.
            return exclusions.matches(pattern, [host for host in fleet.everywhere() if not fleet.host(host).entry])

        def is_a_node(entry: str) -> bool:
            return not fleet.select([entry]).foreign

        try:
            return exclusions.check(self._manager, sliced or self._is_awxs, names_a_host, is_a_node)
        except UsageError as error:
            raise UsageError(f"{error} Nothing was changed.") from None

    def unknown_in_limit(self) -> list[str]:
        """What the limit asks for and the inventory lacks, as it lacks a host that is disabled in AWX."""
        plain = [pattern for pattern in self._picking if not set(pattern) & set("&~*?[")]
        return [name for name in plain if name not in (*self.names, *self._manager.groups, CONTROLLER)]

    def is_within_limit(self, host: str) -> bool:
        """The entries by which the machine is reached must be, and no `!` may name the machine in any way."""
        if not self._limit:
            return True
        spellings = self._spellings(host)
        reached_by = next(filter(None, map(self.entries, spellings)), [host])
        if not self._within_limit.issuperset(reached_by):
            return False
        return not self.is_refused(host)

    def is_refused(self, host: str) -> bool:
        """Whether a `!` in the limit names the machine."""
        return bool(self._refused and self._refused_entries.that_mean(self._entries.names_of(self._spellings(host))))

    def hosts_to_visit(self) -> list[str] | None:
        """The compute nodes, and whatever else the limit picks. None with no inventory: the scheduler says then."""
        if not self.names and not self._has_compute_group:
            return None
        others = [name for name in self.names if name != CONTROLLER] if self.is_limited else []
        return [name for name in dict.fromkeys([*self._nodes, *others]) if self._is_in_limit(name)]

    # Who is who

    def has(self, name: str) -> bool:
        """Whether an entry has this very name."""
        return name in self.names

    def entries(self, spelling: str) -> list[str]:
        """The entries by which a host can be reached; none if the inventory lacks it."""
        found = self._entries.to_reach(spelling)
        if not found and spelling == self._head_hostname and (self.has(self.head) or self.head == CONTROLLER):
            return [self.head]
        return found

    def entry(self, host: str) -> str:
        """The name under which to connect to a host, which is its own if the inventory lacks it."""
        # The head keeps its own settings, though the compute group may have it under another name.
        if host == CONTROLLER or (host == self.head and self.has(host)):
            return host
        if host == self._head_hostname and not self._entries.is_named(host):
            return self.head
        found = self.entries(host) or [host]
        if len(found) > 1 and host not in found:
            raise SetupError(host, f"it could be {' or '.join(found)} in the inventory")
        return host if host in found else found[0]

    def variables_of(self, host: str) -> dict[str, Mapping[str, Any]]:
        """Those of each entry, in any group, that means the machine. With no entry, those of the group `all`."""
        names = self._entries.that_mean(self._entries.names_of(self._spellings(host)))
        return {name: self.variables.own(name) for name in names or [host]}

    def _spellings(self, host: str) -> list[str]:
        spellings = list(self._spellings_of(host))
        return [*spellings, self.head] if self._head_hostname in spellings else spellings

    def address(self, name: str) -> str:
        """The scheduler's name for the address at which an entry is reached, or else that address."""
        written = self._written_address(name)
        return self._located().get(written, written)

    def _written_addresses(self) -> list[str]:
        # An entry that is only the head needs no search, and most inventories have no other stranger.
        names = [name for name in (*self.names, *self._refused) if name != self.head or name in self._nodes]
        return list(dict.fromkeys(map(self._written_address, names)))

    def _written_address(self, name: str) -> str:
        if name not in self._addresses:
            try:
                self._addresses[name] = str(self.variables.own(name).get("ansible_host") or name)
            except UsageError:  # it is reported if the host is called
                self._addresses[name] = name
        return self._addresses[name]

    def _has_own_port(self, name: str) -> bool:
        return self.variables.own(name).get("ansible_port") != self.variables.own(CONTROLLER).get("ansible_port")
