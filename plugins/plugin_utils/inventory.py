# SPDX-License-Identifier: GPL-3.0-or-later
"""The scheduler's host names, matched with the inventory's."""

from __future__ import annotations

from typing import Any

from ansible.inventory.host import Host

from ..module_utils.errors import HostError
from ..module_utils.hostlist import Names

CONTROLLER = "localhost"


class Inventory:
    def __init__(self, task: Any) -> None:
        self._task = task
        self._variables = task.get_variable_manager()
        self._manager = self._variables._inventory
        self._names = Names(self._manager.hosts)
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
        group = self._manager.groups.get("head")
        hosts = group.get_hosts() if group else []
        return str(hosts[0].name) if hosts else CONTROLLER

    def name(self, host: str) -> str:
        """The inventory's name for a host, or its own if the inventory does not have it."""
        matches = self._names.matches(host)
        if len(matches) > 1:
            raise HostError(host, f"it could be {' or '.join(matches)} in the inventory")
        return matches[0] if matches else self.aliases.get(host, host)

    def has(self, name: str) -> bool:
        return name in self._manager.hosts

    def is_within_limit(self, host: str) -> bool:
        names = self._names.matches(host) or [self.aliases.get(host, host)]
        return not self._limited or self._within_limit.issuperset(names)

    def variables(self, name: str) -> dict[str, Any]:
        """As a task on that host would see them: `hostvars` lacks those of the play, the role and the task."""
        host = self._manager.get_host(name) if self.has(name) or name == CONTROLLER else Host(name)
        play = self._task.get_play()
        hosts = {"_hosts": [name], "_hosts_all": [name]}  # or Ansible lists every host again for each host
        return dict(self._variables.get_vars(play=play, host=host, task=self._task, **hosts))
