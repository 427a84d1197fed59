# SPDX-License-Identifier: GPL-3.0-or-later
"""The `job_cleanup` task."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from ..module_utils.hosts.fleet import Fleet
from ..module_utils.leftovers.cleanup import report, workflow
from ..module_utils.leftovers.cleanup.options import GRACE, WAIT_TIMEOUT, CleanupOptions
from ..module_utils.module_front import job_ids
from ..module_utils.schedulers.base import Scheduler
from ..plugin_utils.fleet_action import FleetAction


class ActionModule(FleetAction):
    options: ClassVar = {
        "job": {"type": "raw"},
        "owner": {"type": "str"},
        "leftovers_only": {"type": "bool", "default": False},
        "hosts": {"type": "list", "elements": "str"},
        "unattended": {"type": "bool", "default": False},
        "force": {"type": "bool", "default": False},
        "wait": {"type": "bool", "default": False},
        "wait_timeout": {"type": "float", "default": WAIT_TIMEOUT},
        "grace": {"type": "float", "default": GRACE},
    }

    def work(self, options: Mapping[str, Any], scheduler: Scheduler, hosts: Fleet) -> Mapping[str, Any]:
        order = CleanupOptions(
            # An id that is present but empty must not come to mean all of the owner's jobs.
            jobs=job_ids(options["job"]) if "job" in self._task.args else None,
            owner=options["owner"],
            leftovers_only=options["leftovers_only"],
            dry_run=self._task.check_mode,
            force=options["force"],
            wait=options["wait_timeout"] if options["wait"] else 0,
            grace=options["grace"],
            hosts=options["hosts"] or None,
            unattended=options["unattended"],
        )
        return workflow.clean(order, scheduler, hosts)

    def lines(self, result: Mapping[str, Any]) -> Iterable[str]:
        return report.lines(result)
