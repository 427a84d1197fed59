# SPDX-License-Identifier: GPL-3.0-or-later
"""The `rank_info` task."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from ..module_utils.hosts.fleet import Fleet
from ..module_utils.module_front import job_ids
from ..module_utils.ranks import report, workflow
from ..module_utils.schedulers.base import Scheduler
from ..plugin_utils import fleet_action


class ActionModule(fleet_action.FleetAction):
    # `namespace` is a function of Jinja's, and `hosts` a keyword of Ansible's.
    variables_for: ClassVar = {"namespace": ["mpi_namespace"], "hosts": ["rank_hosts"]}
    settings = (*fleet_action.SETTINGS, "namespace", "hosts")

    def work(self, options: Mapping[str, Any], scheduler: Scheduler, hosts: Fleet) -> Mapping[str, Any]:
        question = workflow.Question(
            jobs=job_ids(options["job"]),
            namespace=options["namespace"] or None,
            launcher=options["launcher"] or None,
            hosts=self.named_hosts() or self.inventory.hosts_to_visit(),
            daemons=options["daemons"],
            nodes=options["nodes"],
            sample=options["sample"],
            stacks=options["stacks"],
        )
        return workflow.list_ranks(question, scheduler, hosts)

    def lines(self, result: Mapping[str, Any]) -> Iterable[str]:
        return report.lines(result)
