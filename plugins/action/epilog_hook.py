# SPDX-License-Identifier: GPL-3.0-or-later
"""The `epilog_hook` task."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from typing import Any, ClassVar

from ..module_utils.deploy import hooks
from ..plugin_utils.host_action import HostAction


class ActionModule(HostAction):
    options: ClassVar = hooks.OPTIONS

    def work(self, options: Mapping[str, Any]) -> dict[str, Any]:
        arguments = {name: options[name] for name in hooks.OPTIONS}
        if not options["follow"]:
            return self.module(self.look(options["python"]), arguments)
        look = self.look(options["python"], _needs_no_edit(hooks.Plan(**options["follow"])))
        result = {} if look.passed else self.module(look, arguments)
        return result if result.get("failed") else {**result, "names": self.names(look)}


def _needs_no_edit(plan: hooks.Plan) -> str:
    """A shell test. A configless node has no slurm.conf, nor does Grid Engine or PBS Pro."""
    if plan.scheduler == "torque":
        return "false"
    conf, script = shlex.quote(plan.conf), shlex.quote(plan.script)
    missing = f'test -z "$(ls {conf})"'
    if plan.present:
        return f"{missing} || grep -qxF Epilog={script} {conf}"
    return f"{missing} || {{ grep -qF {script} {conf}; test $? = 1; }}"
