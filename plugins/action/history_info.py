# SPDX-License-Identifier: GPL-3.0-or-later
"""The `history_info` task."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..module_utils.hosts.fleet import Fleet
from ..module_utils.logs import history
from ..module_utils.module_front import job_ids
from ..module_utils.schedulers.base import Scheduler
from ..plugin_utils.fleet_action import FleetAction


class ActionModule(FleetAction):
    def work(self, options: Mapping[str, Any], scheduler: Scheduler, hosts: Fleet) -> Mapping[str, Any]:
        asked = history.HistoryOptions(
            user=options["user"],
            job=None if options["job"] is None else " ".join(job_ids(options["job"])),
            hosts=self.named_hosts(),
            since=options["since"],
            last=options["last"],
        )
        return history.history(asked, scheduler, hosts)

    def lines(self, result: Mapping[str, Any]) -> Iterable[str]:
        return history.lines(result)
