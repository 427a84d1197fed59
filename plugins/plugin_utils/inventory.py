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
from ..module_utils.hostlist import Names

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
        self.aliases: dict[str, str] = {}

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
        names = self._entries(host)
        if len(names) > 1 and host not in names:
            raise SetupError(host, f"it could be {' or '.join(names)} in the inventory")
        return host if host in names else names[0]

    def has(self, name: str) -> bool:
        return name in self._manager.hosts

    def is_within_limit(self, host: str) -> bool:
        return not self._limited or self._within_limit.issuperset(self._entries(host))

    def _entries(self, host: str) -> list[str]:
        """By name, or else by address. Those in `compute` win: a node's management port often has its short name."""
        names = self._names.spellings(host) or ([self.aliases[host]] if host in self.aliases else [])
        if not names and host != CONTROLLER:
            addresses, by_address = self._addresses
            names = [name for address in addresses.spellings(host) for name in by_address[address]]
        return [name for name in names if name in self._compute] or names or [host]

    @functools.cached_property
    def _addresses(self) -> tuple[Names, dict[str, list[str]]]:
        """Every host's variables are read for this, so it waits until a name has matched nothing."""
        by_address: dict[str, list[str]] = {}
        for name in self.everyone():
            by_address.setdefault(self.address(name), []).append(name)
        return Names(by_address), by_address

    def address(self, name: str) -> str:
        try:
            with self.variables(name) as variable:
                return str(variable("ansible_host") or name)
        except AnsibleError:  # reported if the host is called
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
