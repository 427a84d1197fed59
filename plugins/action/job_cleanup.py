# SPDX-License-Identifier: GPL-3.0-or-later
"""The `job_cleanup` task."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from ..module_utils.hosts.fleet import Fleet
from ..module_utils.leftovers.brakes import no_brakes
from ..module_utils.leftovers.cleanup import report, workflow
from ..module_utils.leftovers.cleanup.options import CleanupOptions
from ..module_utils.module_front import job_ids
from ..module_utils.schedulers.base import Scheduler
from ..plugin_utils import awx, fleet_action, protections


class ActionModule(fleet_action.FleetAction):
    variables_for: ClassVar = {"hosts": ["job_hosts"]}
    settings = (*fleet_action.SETTINGS, "wait", "wait_timeout")
    other_variables = protections.EXEMPTIONS  # an unattended cleanup heeds them

    def work(self, options: Mapping[str, Any], scheduler: Scheduler, hosts: Fleet) -> Mapping[str, Any]:
        hosts.use(scheduler)
        self.notes += self.inventory.check_exclusions(hosts)
        order = CleanupOptions(
            # An id that is present but empty must not come to mean that no job was named.
            jobs=job_ids(options["job"]) if "job" in self._task.args else None,
            owner=options["owner"],
            all_jobs=options["all_jobs"],
            leftovers_only=options["leftovers_only"],
            dry_run=self._task.check_mode,
            force=options["force"],
            wait=options["wait_timeout"] if options["wait"] else 0,
            grace=options["grace"],
            hosts=self.named_hosts() or None,
            unattended=options["unattended"],
            brakes=self.brakes() if options["unattended"] else no_brakes,
            login_hosts=self.inventory.login_hosts(),
        )
        if options["reason"]:
            scheduler.head.log_fields["reason"] = options["reason"]
        return workflow.clean(order, scheduler, hosts)

    def lines(self, result: Mapping[str, Any]) -> Iterable[str]:
        return report.lines(result)

    def artifacts(self, result: Mapping[str, Any]) -> Mapping[str, Any]:
        jobs = result.get("jobs", ())
        ids = {
            "jobs": awx.artifact_ids(job["job"] for job in jobs if job["found"]),
            "not_found": awx.artifact_ids(job["job"] for job in jobs if not job["found"]),
        }
        return {"jobwarden_cleanup": {**self.outcome_fields(result), **ids}}
