# SPDX-License-Identifier: GPL-3.0-or-later
"""The `node_info` task."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..module_utils.health import node, report
from ..module_utils.hosts.fleet import Fleet
from ..module_utils.schedulers.base import Scheduler
from ..plugin_utils import fleet_action


class ActionModule(fleet_action.FleetAction):
    def work(self, options: Mapping[str, Any], scheduler: Scheduler, hosts: Fleet) -> Mapping[str, Any]:
        return node.describe(options["host"], scheduler, hosts, options["sample"])

    def lines(self, result: Mapping[str, Any]) -> Iterable[str]:
        return report.lines(result)
