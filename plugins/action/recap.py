# SPDX-License-Identifier: GPL-3.0-or-later
"""The `recap` task."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils import printing


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        entry = self._task.args["entry"]
        printing.show(entry.get("answer", ()), task_vars or {})
        return {"msg": entry["msg"], **{key: True for key in ("changed", "failed", "unreachable") if entry[key]}}
