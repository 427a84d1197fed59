# SPDX-License-Identifier: GPL-3.0-or-later
"""The `orphan_sweep` task."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

from ..module_utils.hosts.fleet import Fleet
from ..module_utils.leftovers.brakes import Brakes
from ..module_utils.leftovers.cleanup.options import GRACE
from ..module_utils.leftovers.sweep import outputs, report, workflow
from ..module_utils.leftovers.sweep.options import MAX_JOBS, MAX_UNREACHABLE, MIN_AGE, SweepOptions
from ..module_utils.schedulers.base import Scheduler
from ..plugin_utils.fleet_action import FleetAction

_AS_GIVEN = ("owner", "max_jobs", "max_unreachable", "grace", "drain", "trust_unproven")
_EXEMPTIONS = ("exempt_users", "exempt_groups", "exempt_commands", "exempt_rules")


class ActionModule(FleetAction):
    options: ClassVar = {
        "hosts": {"type": "list", "elements": "str"},
        "owner": {"type": "str"},
        "strays": {"type": "str", "choices": ["report", "kill"], "default": "report"},
        "min_age": {"type": "float", "default": MIN_AGE},
        "max_jobs": {"type": "int", "default": MAX_JOBS},
        "max_unreachable": {"type": "float", "default": MAX_UNREACHABLE},
        "grace": {"type": "float", "default": GRACE},
        "drain": {"type": "bool", "default": False},
        "trust_unproven": {"type": "bool", "default": False},
        "prometheus": {"type": "path"},
        "html": {"type": "path"},
        "exempt_users": {"type": "list", "elements": "str", "default": []},
        "exempt_groups": {"type": "list", "elements": "str", "default": []},
        # Not lists, which Ansible would make of a text by splitting it at its commas.
        "exempt_commands": {"type": "raw", "default": []},
        "exempt_rules": {"type": "raw", "default": []},
    }

    def work(self, options: Mapping[str, Any], scheduler: Scheduler, hosts: Fleet) -> Mapping[str, Any]:
        given = {name: options[name] for name in _AS_GIVEN}
        exemptions: dict[str, Any] = {}
        for name in _EXEMPTIONS:
            some = options[name] if isinstance(options[name], list) else [options[name]]
            exemptions[name] = [str(each) for each in some if each not in ("", None)]
        brakes = Brakes(kill_strays=options["strays"] == "kill", min_age=options["min_age"], **exemptions)
        order = SweepOptions(
            brakes=lambda host: brakes,
            hosts=self.inventory.compute() if options["hosts"] is None else options["hosts"],
            dry_run=self._task.check_mode,
            readable=self.inventory.everyone(),
            **given,
        )
        return workflow.sweep(order, scheduler, hosts)

    def around(self, options: Mapping[str, Any], work: Callable[[], outputs.Result]) -> outputs.Result:
        page = None
        if options["html"]:
            from ..plugin_utils.sweep_page import render

            page = options["html"], render
        return outputs.with_files(work, options["prometheus"], page)

    def lines(self, result: Mapping[str, Any]) -> Iterable[str]:
        return report.lines(result)
