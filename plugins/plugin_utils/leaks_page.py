# SPDX-License-Identifier: GPL-3.0-or-later
"""The page of `jobwarden leaks`: the trend, who leaks, and the fixes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..module_utils.leftovers.report import problem_lines
from ..module_utils.logs.leaks import hours
from . import pages

_MOST_BARS = 92
_MOST_ROWS = 100
_CHARTS = {"jobs": "Jobs that leaked", "core_hours": "Core-hours held", "gpu_hours": "GPU-hours held"}


class Bar(NamedTuple):
    days: str
    value: float


def render(result: Mapping[str, Any]) -> str:
    """The page for a result of `leaks`."""
    step = max(math.ceil(len(result["days"]) / _MOST_BARS), 1)
    charts = {title: _bars(result["days"], field, step) for field, title in _CHARTS.items() if result["totals"][field]}
    return pages.render(
        "leaks.html.j2",
        result=result,
        rows=result["rows"][:_MOST_ROWS],
        problems=list(problem_lines(result["problems"])),
        charts=charts,
        each="day" if step == 1 else f"{step} days",
        hours=hours,
    )


def _bars(days: Sequence[Mapping[str, Any]], field: str, step: int) -> list[Bar]:
    """Counted back from today, so that a short last bar does not look like a fall."""
    bars = []
    for end in range(len(days), 0, -step):
        some = days[max(end - step, 0) : end]
        name = some[0]["day"] if len(some) == 1 else f"{some[0]['day']} to {some[-1]['day']}"
        bars.append(Bar(name, sum(day[field] for day in some)))
    return bars[::-1]
