# SPDX-License-Identifier: GPL-3.0-or-later
"""The `priority_info` task: the module on the head, and the HTML page on the controller."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..module_utils import storage
from ..plugin_utils import delivery
from ..plugin_utils.info_action import InfoAction
from ..plugin_utils.priority_page import page


class ActionModule(InfoAction):
    controller_options = (*InfoAction.controller_options, "html")

    def execute(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> delivery.Result:
        path = self._task.args.get("html")
        if path:
            storage.check_destination(path)
        result = super().execute(arguments, task_vars)
        if path and "version" in result:
            storage.save(path, page(result))
        return result

    def lines(self, result: delivery.Result) -> Iterable[str]:
        return [result.get("text") or result["summary"]]
