# SPDX-License-Identifier: GPL-3.0-or-later
"""The `job_info` task."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..module_utils.submit import listing
from ..module_utils.text import printable
from ..plugin_utils.info_action import InfoAction


class ActionModule(InfoAction):
    def lines(self, result: Mapping[str, Any]) -> Iterable[str]:
        sentences = [printable(sentence) for job in result["jobs"] for sentence in job.get("why", ())]
        return [*listing.lines(result["jobs"]), *sentences]
