# SPDX-License-Identifier: GPL-3.0-or-later
"""The scheduler's host names, matched with the inventory's."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from ansible.errors import AnsibleError
from ansible.inventory.host import Host

from ..module_utils.errors import SetupError
from ..module_utils.hostlist import Names, same_host

CONTROLLER = "localhost"


class Inventory:
    def __init__(self, task: Any, templar: Any) -> None:
        self._task, self._templar = task, templar
        self._variables = task.get_variable_manager()
        self._manager = self._variables._inventory
        self._names = Names(self._manager.hosts)
        self._compute = set(self._members("compute"))
        self._limited = bool(self._manager._subset)
        self._within_limit = set(self.hosts(f"all,{CONTROLLER}")) if self._limited else set()
        refusals = [pattern[1:] for pattern in self._manager._subset or () if pattern.startswith("!")]
        everywhere = {"ignore_limits": True, "ignore_restrictions": True}
        self._refused = {host.name for pattern in refusals for host in self._manager.get_hosts(pattern, **everywhere)}
        self.aliases: dict[str, str] = {}
        self.renamed: dict[str, str] = {}  # the entries that `name` has found under another name

    def hosts(self, pattern: str) -> list[str]:
        """Those that match, and are within --limit."""
        return [host.name for host in self._manager.get_hosts(pattern, ignore_restrictions=True)]

    def compute(self) -> list[str] | None:
        """The hosts to visit when no job says which. None with no inventory, which leaves it to the scheduler."""
        if "compute" in self._manager.groups:
            return self.hosts("compute")
        return self.hosts("all") if self._manager.hosts else None

    def everyone(self) -> list[str]:
        return list(self._manager.hosts)

    def head(self) -> str:
        """It runs the scheduler's commands even when --limit leaves it out: a limit says where to signal."""
        return next(iter(self._members("head")), CONTROLLER)

    def _members(self, name: str) -> list[str]:
        group = self._manager.groups.get(name)
        return [str(host.name) for host in group.get_hosts()] if group else []

    def name(self, host: str) -> str:
        """The inventory's name for a host, or its own if the inventory does not have it."""
        names = self._entries(host, by_address=not (self.has(host) or host in (CONTROLLER, *self.aliases)))
        if host in names:
            return host
        if len(names) > 1:
            raise SetupError(host, f"it could be {' or '.join(names)} in the inventory")
        if self.has(names[0]):
            self.renamed[host] = names[0]
        return names[0]

    def has(self, name: str) -> bool:
        return name in self._manager.hosts

    def is_within_limit(self, host: str) -> bool:
        """Its entries must be, and no `!` may name it in any other way."""
        if not self._limited:
            return True
        entries = self._entries(host)
        others = [name for name in self._names.spellings(host) if any(same_host(name, entry) for entry in entries)]
        refused = self._refused.intersection([host, self.aliases.get(host), *others])
        return self._within_limit.issuperset(entries) and not refused

    def _entries(self, host: str, by_address: bool = True) -> list[str]:
        """Those in `compute` win: a node's management port or guest often has its short name or its address."""
        names = [name for name in self._names.spellings(host) if name in self._compute]
        if by_address and not names:
            addresses, named = self._addresses
            names = [name for address in addresses.spellings(host) for name in named[address]]
        return names or self._names.matches(host) or [self.aliases.get(host, host)]

    @functools.cached_property
    def _addresses(self) -> tuple[Names, dict[str, list[str]]]:
        """Every node's variables are read for this, so it waits until a name has matched none."""
        named: dict[str, list[str]] = {}
        for name in sorted(self._compute):
            named.setdefault(self.address(name), []).append(name)
        return Names(named), named

    def address(self, name: str) -> str:
        """The `ansible_host` of a member of `compute`."""
        if name in self._compute:
            with contextlib.suppress(AnsibleError), self.variables(name) as variable:  # reported if it is called
                return str(variable("ansible_host") or name)
        return name

    @contextlib.contextmanager
    def variables(self, name: str) -> Iterator[Callable[[str], Any]]:
        """A look-up, as a task on that host would see them: `hostvars` lacks those of the play, role and task."""
        host = self._manager.get_host(name) if self.has(name) or name == CONTROLLER else Host(name)
        play = self._task.get_play()
        hosts = {"_hosts": [name], "_hosts_all": [name]}  # or Ansible lists every host again for each host
        variables = dict(self._variables.get_vars(play=play, host=host, task=self._task, **hosts))
        self._templar.available_variables, task_vars = variables, self._templar.available_variables
        try:
            yield lambda key: self._templar.template(variables[key]) if key in variables else None
        finally:
            self._templar.available_variables = task_vars
