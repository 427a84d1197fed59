# SPDX-License-Identifier: GPL-3.0-or-later
"""The `job_submit` task."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..module_utils.submit import workflow
from ..plugin_utils import delivery
from ..plugin_utils.info_action import InfoAction


class ActionModule(InfoAction):
    controller_options = tuple(delivery.OPTIONS)

    def lines(self, result: Mapping[str, Any]) -> Iterable[str]:
        return workflow.lines(result)
