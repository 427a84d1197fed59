# SPDX-License-Identifier: GPL-3.0-or-later
"""The `orphan_sweep` task."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

from ..module_utils.hosts.fleet import Fleet
from ..module_utils.leftovers.sweep import outputs, report, workflow
from ..module_utils.leftovers.sweep.options import MIN_AGE, SweepOptions
from ..module_utils.schedulers.base import Scheduler
from ..plugin_utils import awx, fleet_action, sweep_scope

_AS_GIVEN = ("owner", "max_jobs", "max_unreachable", "grace", "drain", "trust_unproven", "fail_on_orphans", "sliced")


class ActionModule(fleet_action.FleetAction):
    variables_for: ClassVar = {"hosts": ["sweep_hosts"]}
    settings = (*fleet_action.SETTINGS, "fail_on_orphans")

    def work(self, options: Mapping[str, Any], scheduler: Scheduler, hosts: Fleet) -> Mapping[str, Any]:
        hosts.use(scheduler)
        self.notes += self.inventory.check_exclusions(hosts, options["sliced"])
        named = self.named_hosts()
        scope = sweep_scope.choose(self.inventory, hosts, named, options["sliced"], self._is_whole_in_awx())
        self.notes += scope.notes
        order = SweepOptions(
            brakes=self.brakes(MIN_AGE),
            hosts=scope.hosts,
            are_hosts_named=named is not None,
            not_covered=scope.not_covered,
            dry_run=self._task.check_mode,
            readable=list(self.inventory.names),
            login_hosts=self.inventory.login_hosts(),
            **{name: options[name] for name in _AS_GIVEN},
        )
        return workflow.sweep(order, scheduler, hosts)

    def _is_whole_in_awx(self) -> bool:
        """AWX does not tell a job that it is a slice, but every slice is part of a workflow."""
        return awx.is_running_us(self.task_vars) and "awx_workflow_job_id" not in self.task_vars

    def around(self, options: Mapping[str, Any], work: Callable[[], outputs.Result]) -> outputs.Result:
        page = None
        if path := self.output("html"):
            from ..plugin_utils.sweep_page import render

            page = path, render
        return outputs.with_files(work, self.output("prometheus"), page, self.save)

    def lines(self, result: Mapping[str, Any]) -> Iterable[str]:
        return report.lines(result)

    def artifacts(self, result: Mapping[str, Any]) -> Mapping[str, Any]:
        fields = {
            "counts": result.get("counts", {}),
            "orphaned_jobs": awx.artifact_ids(result.get("orphaned_jobs", ())),
            "stuck_jobs": awx.artifact_ids(job["job"] for job in result.get("stuck", ())),
        }
        return {"jobwarden_sweep": {**self.outcome_fields(result), **fields}}
