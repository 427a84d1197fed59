# SPDX-License-Identifier: GPL-3.0-or-later
"""The `priority_info` task: the module on the head, and the HTML page on the controller."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import Any, ClassVar

from ..plugin_utils import delivery
from ..plugin_utils.info_action import InfoAction
from ..plugin_utils.priority_page import page

PATHS = ("config", "stats_dir", "snapshot", "save", "try_config")


class ActionModule(InfoAction):
    controller_options = (*InfoAction.controller_options, "html", "from_variables")
    variables_for: ClassVar = {"set": ["what_if"]}
    # All but the three that write a file.
    settings = ("model", "config", "stats_dir", "snapshot", "set", "try_config", "at", "explain", "top", "format")

    def execute(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> delivery.Result:
        path = self.output("html")
        if self._connection.transport == "local":  # the module starts in the playbook's directory
            given = {
                name: os.path.expandvars(os.path.expanduser(str(arguments[name])))
                for name in PATHS
                if arguments.get(name)
            }
            arguments = {**arguments, **{name: os.path.abspath(value) for name, value in given.items()}}
        # Ansible would split PriorityWeightTRES=CPU=1,Mem=2 at its comma.
        if isinstance(text := arguments.get("set"), str) and re.fullmatch(r"(?i)Priority(WeightTRES|Flags)=\S*", text):
            arguments = {**arguments, "set": dict([text.split("=", 1)])}
        result = super().execute(arguments, task_vars)
        if path and "version" in result:
            self.save(path, page(result))
        return result

    def lines(self, result: delivery.Result) -> Iterable[str]:
        return [result.get("text") or result["summary"]]
