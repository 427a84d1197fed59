# SPDX-License-Identifier: GPL-3.0-or-later
"""The `leak_info` task."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..module_utils.hosts.fleet import Fleet
from ..module_utils.logs import leaks
from ..module_utils.schedulers.base import Scheduler
from ..plugin_utils.fleet_action import FleetAction
from ..plugin_utils.leaks_page import render


class ActionModule(FleetAction):
    def work(self, options: Mapping[str, Any], scheduler: Scheduler, hosts: Fleet) -> Mapping[str, Any]:
        page = self.output("html")
        result = leaks.leaks(leaks.LeakOptions(options["by"], options["since"], options["user"]), scheduler, hosts)
        if page:
            self.save(page, render(result))
        return result

    def lines(self, result: Mapping[str, Any]) -> Iterable[str]:
        return leaks.lines(result)
