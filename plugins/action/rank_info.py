# SPDX-License-Identifier: GPL-3.0-or-later
"""The `rank_info` task."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from ..module_utils.hosts.fleet import Fleet
from ..module_utils.module_front import job_ids
from ..module_utils.ranks import report, workflow
from ..module_utils.schedulers.base import Scheduler
from ..plugin_utils.delivery import QUERY_OPTION
from ..plugin_utils.fleet_action import FleetAction


class ActionModule(FleetAction):
    options: ClassVar = {
        **QUERY_OPTION,
        "job": {"type": "raw"},
        "namespace": {"type": "str"},
        "launcher": {"type": "str"},
        "hosts": {"type": "list", "elements": "str"},
        "daemons": {"type": "bool", "default": False},
        "nodes": {"type": "bool", "default": False},
        "sample": {"type": "float", "default": workflow.SAMPLE},
    }

    def work(self, options: Mapping[str, Any], scheduler: Scheduler, hosts: Fleet) -> Mapping[str, Any]:
        question = workflow.Question(
            jobs=job_ids(options["job"]),
            namespace=options["namespace"] or None,
            launcher=options["launcher"] or None,
            hosts=self.inventory.compute() if options["hosts"] is None else options["hosts"],
            daemons=options["daemons"],
            nodes=options["nodes"],
            sample=options["sample"],
        )
        return workflow.list_ranks(question, scheduler, hosts)

    def lines(self, result: Mapping[str, Any]) -> Iterable[str]:
        return report.lines(result)
