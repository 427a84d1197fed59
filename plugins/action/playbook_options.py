# SPDX-License-Identifier: GPL-3.0-or-later
"""The `playbook_options` task."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils.module_front import outcome
from ..plugin_utils import option_specs, playbook_options, printing
from ..plugin_utils.host_variables import HostVariables
from ..plugin_utils.playbook_options import Option, Sources


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        return outcome(lambda: self._choose(task_vars or {}))

    def _choose(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        _, arguments = self.validate_argument_spec(option_specs.of_module("playbook_options"))
        defaults, host = arguments["defaults"], task_vars["inventory_hostname"]
        variables = HostVariables(self._task, self._templar, task_vars)
        own = variables.own(host)
        options = [Option(name, [name], {"default": default}) for name, default in defaults.items()]
        values, notes = playbook_options.choose(
            [*options, playbook_options.DRY_RUN],
            Sources(variables.caller, variables.typed, controller=own, head=own, nodes={}),
            arguments["others"],
        )
        values["dry_run"] = values["dry_run"] or self._task.check_mode
        if host == task_vars["ansible_play_batch"][0]:
            printing.show(notes, task_vars)
        return {"changed": False, "options": {**defaults, **values}, "notes": notes}
