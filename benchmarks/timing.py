"""Timing, and the rows of the results table."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple


class Figure(NamedTuple):
    case: str
    ours: str
    beside: str = ""
    result: str = ""
    target: str = ""
    met: bool | None = None


def medians(
    contenders: dict[str, Callable[[], object]], rounds: int = 5, before: Callable[[], object] = lambda: None
) -> dict[str, float]:
    """Each contender's median wall time. They take turns, so that a change in load falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            before()
            start = time.perf_counter()
            work()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(found) for name, found in times.items()}


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"


def faster(case: str, ours: float, peer: str, theirs: float, target: float | None = None) -> Figure:
    """A comparison with a peer. A target of 0.5 means within twice its time."""
    ratio = theirs / ours
    goal, met = (f"{target:g}x", ratio >= target) if target else ("", None)
    return Figure(case, duration(ours), f"{peer}: {duration(theirs)}", f"{ratio:.2f}x", goal, met)


def under(case: str, value: float, limit: float, unit: str) -> Figure:
    return Figure(case, f"{round(value, 2):g} {unit}", target=f"under {limit:g} {unit}", met=value < limit)
