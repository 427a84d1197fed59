# SPDX-License-Identifier: GPL-3.0-or-later
"""The variables that a lookup is given, told apart by who set them: the caller or the inventory."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from . import ansible_internals
from .near_misses import PREFIX


class RoleVariables:
    """`variables` are a task's, or a play's while Ansible works out its hosts."""

    def __init__(self, variables: Mapping[str, Any], templar: Any) -> None:
        self._variables, self._templar = variables, templar
        self.hostvars: Any = variables.get("hostvars")  # a syntax check has none
        self.host = variables.get("inventory_hostname")
        self._manager = None if self.hostvars is None else ansible_internals.variable_manager_of(self.hostvars)

    def value(self, name: str) -> Any:
        """A variable, whoever set it; None if nobody did."""
        return self._templar.template(self._variables[name]) if name in self._variables else None

    def is_typed(self, name: str) -> bool:
        """Whether it is an extra variable."""
        return bool(self._manager and name in self._manager.extra_vars)

    def is_from_inventory(self, name: str) -> bool:
        """Whether the value is the inventory's, and not that of -e, a play, a role's vars or set_fact."""
        if name not in self._variables or self.host is None or self.is_typed(name):
            return False
        if name in ansible_internals.set_by_tasks(self._manager, self.host):
            return False
        own = self.of_host(self.host, [name])
        return name in own and own[name] == self.value(name)

    def widening(self, name: str) -> Any:
        """An option that can widen what is written or removed. An inventory gives it only as jobwarden_NAME."""
        if self.is_typed(PREFIX + name) or name not in self._variables or self.is_from_inventory(name):
            return self.value(PREFIX + name)
        return self.value(name)

    def for_the_cluster(self, name: str) -> Any:
        """A variable that is the same for every host, and for a play that has no hosts yet."""
        if name in self._variables and not self.is_from_inventory(name):
            return self.value(name)
        if self.hostvars is None:
            return None
        speakers = ["localhost", *self._variables["groups"]["all"][:1]]  # localhost has the variables of `all`
        return next((found[name] for host in speakers if (found := self.of_host(host, [name]))), None)

    def of_host(self, host: str, names: Iterable[str]) -> dict[str, Any]:
        """Those that a host has outside any play."""
        variables = self.hostvars[host]
        return {name: variables[name] for name in names if name in variables}

    def hidden(self, host: str, names: Iterable[str]) -> dict[str, Any]:
        """The inventory's values of those names for which there is an extra variable."""
        typed = [name for name in names if self.is_typed(name)]
        if not typed:
            return {}
        entry = ansible_internals.inventory_of(self._manager).get_host(host)
        plain = ansible_internals.without_extra_vars(self._manager).get_vars(host=entry, include_hostvars=False)
        return {name: self._templar.template(plain[name]) for name in typed if name in plain}
