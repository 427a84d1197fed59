# SPDX-License-Identifier: GPL-3.0-or-later
"""The action of a module that runs on the head: its result is queried, printed and saved on the controller."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ansible.plugins.action import ActionBase

from . import delivery


class InfoAction(ActionBase):
    """The module's result must have a `version`. The module never sees the options that are handled here."""

    controller_options: tuple[str, ...] = (*delivery.OPTIONS, *delivery.QUERY_OPTION)

    def lines(self, result: delivery.Result) -> Iterable[str]:
        """The result for a person."""
        return [result["msg"]] if "msg" in result else []

    def execute(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> delivery.Result:
        result: dict[str, Any] = self._execute_module(module_args=arguments, task_vars=task_vars)
        self._remove_tmp_path(self._connection._shell.tmpdir)
        return result

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        options = self._task.args
        arguments = {name: value for name, value in options.items() if name not in self.controller_options}
        return delivery.deliver(
            options, lambda: self.execute(arguments, task_vars or {}), self.lines, self._task.no_log
        )
