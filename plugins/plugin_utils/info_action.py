# SPDX-License-Identifier: GPL-3.0-or-later
"""The action of a module that runs on the head: its result is queried, printed and saved on the controller."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from . import ansible_internals, delivery


class InfoAction(delivery.DeliveringAction):
    """The module's result must have a `version`. The module never sees the options that are handled here."""

    controller_options: tuple[str, ...] = (*delivery.OPTIONS, "query")

    def lines(self, result: delivery.Result) -> Iterable[str]:
        return [result["msg"]] if "msg" in result else []

    def execute(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> delivery.Result:
        """Run the module."""
        result: dict[str, Any] = self._execute_module(module_args=arguments, task_vars=task_vars)
        self._remove_tmp_path(ansible_internals.shell_of(self._connection).tmpdir)
        return result

    def result(self) -> delivery.Result:
        arguments = {name: value for name, value in self._task.args.items() if name not in self.controller_options}
        return self.execute(arguments, self.task_vars)

    def head_name(self) -> str:
        return str(self._task.delegate_to or self.task_vars["inventory_hostname"])
