# SPDX-License-Identifier: GPL-3.0-or-later
"""The `job_submit` task."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..module_utils.submit import workflow
from ..plugin_utils import delivery, playbook_variables
from ..plugin_utils.info_action import InfoAction


class ActionModule(InfoAction):
    controller_options = tuple(delivery.OPTIONS)

    def execute(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> delivery.Result:
        """submit_job.yml takes the user from `user` or else `owner`, and either may be the inventory's."""
        ignored = playbook_variables.not_given(self._task, task_vars)
        if ignored >= {"user", "owner"}:
            arguments.pop("user", None)
        elif "user" in ignored and "user" in task_vars:
            arguments["user"] = self._templar.template(task_vars["owner"])
        return super().execute(arguments, task_vars)

    def lines(self, result: Mapping[str, Any]) -> Iterable[str]:
        return workflow.lines(result)
