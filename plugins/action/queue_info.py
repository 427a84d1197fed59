# SPDX-License-Identifier: GPL-3.0-or-later
"""The controller's side of queue_info."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..module_utils.mirror import queues
from ..plugin_utils.info_action import InfoAction


class ActionModule(InfoAction):
    def lines(self, result: Mapping[str, Any]) -> Iterable[str]:
        return queues.lines(result)
