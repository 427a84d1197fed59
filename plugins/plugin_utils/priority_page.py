# SPDX-License-Identifier: GPL-3.0-or-later
"""A priority report as one HTML page that needs nothing else."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..module_utils.priority import tables
from ..module_utils.priority.model import Finding
from ..module_utils.priority.workflow import MODELS
from . import pages

# A browser takes a minute over a hundred thousand rows, and no one reads them.
_MOST_ROWS = 2000


def page(result: Mapping[str, Any]) -> str:
    model = MODELS[result["model"]]
    jobs = result["jobs"][:_MOST_ROWS]
    factors = [total["part"] for total in result["totals"] if jobs and total["part"] in jobs[0]["shares"]]
    values = [{name: job["parts"][name] + job["parts"].get(f"{name}_cap", 0) for name in factors} for job in jobs]
    left = _reach([-sum(min(value, 0) for value in each.values()) for each in values])
    right = _reach([sum(max(value, 0) for value in each.values()) for each in values])
    explanation = result["explanation"]
    return pages.render(
        "priority.html.j2",
        result=result,
        heading=tables.heading(result, model.title),
        explanation=explanation and list(tables.explanation(explanation, model.decimals, model.held_still)),
        findings=[tables.warning(Finding(**finding)) for finding in result["findings"]],
        figure=f"%.{model.decimals}f",
        factors=factors,
        rows=list(zip(jobs, values)),
        sides=((-1, left), (1, right)),
        whole=left + right or 1,
    )


def _reach(lengths: Sequence[float]) -> float:
    """The length that fills a side. One job with a system priority must not flatten all the other bars."""
    ordered = sorted(filter(None, lengths))
    return max((length for length in ordered if length <= 20 * ordered[(len(ordered) - 1) * 3 // 4]), default=0)
