# SPDX-License-Identifier: GPL-3.0-or-later
"""The `job_submit` task."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from ..module_utils.submit import workflow
from ..plugin_utils import delivery
from ..plugin_utils.info_action import InfoAction


class ActionModule(InfoAction):
    controller_options = (*delivery.OPTIONS, "from_variables")
    # Ansible reserves `name` and `environment`.
    variables_for: ClassVar = {
        "jobs": ["job"],
        "name": ["job_name"],
        "environment": ["job_environment"],
        "queue": ["queue", "partition"],
        "user": ["user", "owner"],
    }
    # What a job asks for. Not what it runs, as whom, how often or where it writes.
    settings = (
        *("name", "processes", "per_node", "walltime", "memory", "memory_per_process", "gpus", "queue", "account"),
        *("constraint", "parallel_environment", "exclusive", "mail", "email", "environment", "after", "after_ok"),
        *("launcher", "launcher_options", "scheduler_options", "site", "site_parameters", "allocate"),
    )

    def execute(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> delivery.Result:
        if isinstance(arguments.get("jobs"), Mapping):  # the variable `job` holds one job or a list
            arguments = {**arguments, "jobs": [arguments["jobs"]]}
        return super().execute(arguments, task_vars)

    def lines(self, result: Mapping[str, Any]) -> Iterable[str]:
        return workflow.lines(result)
