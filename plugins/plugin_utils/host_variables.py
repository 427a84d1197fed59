# SPDX-License-Identifier: GPL-3.0-or-later
"""Variables as a task sees them, for any host and not only the one that the task landed on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ansible.errors import AnsibleError, AnsibleUndefinedVariable
from ansible.inventory.host import Host

from ..module_utils.errors import UsageError
from . import ansible_internals, awx

CONTROLLER = "localhost"
_OMITTED = object()


class Templated(Mapping[str, Any]):
    """Variables whose templates are filled in when they are read. One that comes to `omit` is not there."""

    def __init__(self, raw: Mapping[str, Any], templar: Any, context: Callable[[], Mapping[str, Any]]) -> None:
        self._raw, self._templar, self._context = raw, templar, context

    def __iter__(self) -> Iterator[str]:
        return iter(self._raw)

    def __len__(self) -> int:
        return len(self._raw)

    def __contains__(self, name: object) -> bool:
        try:
            return name in self._raw and self._value(str(name)) is not _OMITTED
        except UsageError:  # it is raised again if the value is wanted
            return True

    def __getitem__(self, name: str) -> Any:
        value = self._value(name)
        if value is _OMITTED:
            raise KeyError(name)
        return value

    def _value(self, name: str) -> Any:
        raw = self._raw[name]
        if isinstance(raw, (bool, int, float)) or (isinstance(raw, str) and "{" not in raw):
            return raw
        context = self._context()
        self._templar.available_variables, before = context, self._templar.available_variables
        try:
            value = self._templar.template(raw)
        except AnsibleUndefinedVariable as error:  # it must not pass for an option that was not given
            raise UsageError(f"{name} is set, but has no value ({error.message})") from None
        except AnsibleError as error:
            if type(error).__name__ == "AnsibleValueOmittedError":  # since ansible-core 2.19
                return _OMITTED
            raise UsageError(f"{name} cannot be worked out: {error.message}") from None
        finally:
            self._templar.available_variables = before
        return _OMITTED if isinstance(value, str) and value == context.get("omit") else value


class HostVariables:
    """The caller's variables, and each host's."""

    def __init__(self, task: Any, templar: Any, task_vars: Mapping[str, Any]) -> None:
        self._task, self._templar = task, templar
        self._manager = task.get_variable_manager()
        self._plain_manager = ansible_internals.without_extra_vars(self._manager)
        self._inventory = ansible_internals.inventory_of(self._manager)
        self._own: dict[str, Templated] = {}
        answers = awx.restore_text(self._manager.extra_vars)
        given = ansible_internals.callers_variables(self._manager, task, task_vars["inventory_hostname"])
        self.caller = Templated({**given, **answers}, templar, lambda: {**task_vars, **answers})
        self.typed = [*self._manager.extra_vars, *task.get_play().vars]

    def own(self, name: str) -> Templated:
        """What the inventory says of a host, even where the caller says otherwise. A host that it lacks has `all`'s."""
        if name not in self._own:
            raw = ansible_internals.without_facts(self._plain_manager, self._host(name))
            self._own[name] = Templated(raw, self._templar, lambda: self._for_a_task(name))
        return self._own[name]

    def effective(self, name: str, address: str = "") -> Templated:
        """As a task on that host would see them. `hostvars` lacks those of the play, the role and the task."""
        raw = self._for_a_task(name)
        if address:
            raw["ansible_host"] = address
        return Templated(raw, self._templar, lambda: raw)

    def _for_a_task(self, name: str) -> dict[str, Any]:
        return ansible_internals.task_variables(self._manager, self._task, self._host(name))

    def _host(self, name: str) -> Any:
        return self._inventory.get_host(name) if name == CONTROLLER or name in self._inventory.hosts else Host(name)
