# SPDX-License-Identifier: GPL-3.0-or-later
"""Why one job is ahead of another, and when waiting alone would reverse that."""

from __future__ import annotations

import math
from typing import Any

from ..errors import JobwardenError, UsageError
from .model import Model, Ranking, names

HORIZON = 365 * 86400
# Caps and deadlines bend the curves, so they are followed in small steps before the crossing is pinned down.
_STEP = 1.03


def compare(model: Model, ranking: Ranking, jobs: tuple[str, str], later: float) -> dict[str, Any]:
    places = ranking.places()
    ahead, behind = sorted((_row(model, ranking, job) for job in jobs), key=places.__getitem__)
    if ahead == behind:
        raise UsageError(f"{jobs[0]} and {jobs[1]} are the same job; name two")
    gaps = {name: column[ahead] - column[behind] for name, column in ranking.factors.items()}
    wait = _reversal(model.narrowed(sorted([ahead, behind])), int(behind > ahead), later)

    def describe(row: int) -> dict[str, Any]:
        labels = ranking.labels
        tier = {"tier": ranking.tiers[row]} if ranking.tiers else {}
        own = {"id": labels.ids[row], "queue": labels.queues[row], "place": places[row]}
        return {**own, **tier, "priority": ranking.priorities[row]}

    return {
        "ahead": describe(ahead),
        "behind": describe(behind),
        "decided_by": ranking.decider(ahead, behind),
        "differences": [
            {"part": name, "ahead": ranking.factors[name][ahead], "behind": ranking.factors[name][behind], "lead": gap}
            for name, gap in sorted(gaps.items(), key=lambda item: -abs(item[1]))
            if gap
        ],
        "reverses_after": wait,
        "reverses_at": None if wait is None else model.now + later + wait,
    }


def _row(model: Model, ranking: Ranking, job: str) -> int:
    row = ranking.row_of(job)
    if row is not None:
        return row
    for other in model.ineligible:
        if names(job, other.id):
            raise JobwardenError(f"job {job} has no place in the order: {other.reason}")
    raise JobwardenError(f"job {job} is not among the waiting jobs")


def _reversal(pair: Model, behind: int, start: float) -> int | None:
    """The seconds after which the row that is behind first gets ahead, if that is within the horizon."""

    def is_reversed(wait: int) -> bool:
        ranking = pair.predict(start + wait)
        # Maui ties jobs whenever their whole parts agree, which is no lasting gain for the lower one.
        return ranking.order[0] == behind and ranking.priorities[behind] >= ranking.priorities[1 - behind]

    steps = {int(_STEP**power) for power in range(int(math.log(HORIZON, _STEP)))}
    turns = {int(moment - pair.now - start) for moment in pair.turning_points()}
    waits = sorted(wait for wait in {0, *steps, *turns, HORIZON} if 0 <= wait <= HORIZON)
    spans = (span for span in zip([-1, *waits], waits) if is_reversed(span[1]))
    if (first := next(spans, None)) is None:
        return None
    before, after = first
    while after - before > 1:
        middle = (before + after) // 2
        before, after = (before, middle) if is_reversed(middle) else (middle, after)
    return after
