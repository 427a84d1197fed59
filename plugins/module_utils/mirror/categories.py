# SPDX-License-Identifier: GPL-3.0-or-later
"""The report on categories."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..schedulers.base import Scheduler, State
from ..schedulers.category_rules import Category
from ..schedulers.queue_state import Entry, assemble
from ..schedulers.readers import reader_for
from ..schedulers.units import clock
from ..text import count, table
from .mirror import Mirror

VERSION = 1

_BY_STATE = {State.HELD: "held", State.ERROR: "in error"}


def report(scheduler: Scheduler, running: bool = False) -> dict[str, Any]:
    reader = reader_for(scheduler)
    policies = reader.policies()
    mirror = Mirror(assemble(reader.rows(), policies=policies))
    categories = summarise(mirror, scheduler.head.now(), running, reader.reasons)
    return {"version": VERSION, "changed": False, "scheduler": scheduler.name, "categories": categories}


def summarise(
    mirror: Mirror, now: float, running: bool, ask: Callable[[Sequence[Sequence[str]]], Mapping[str, str]]
) -> list[dict[str, Any]]:
    """The largest first. `ask` is a reader's `reasons`."""
    groups = []
    for category, members in mirror.categories.items():
        entries = [mirror.jobs[number] for number in sorted(sorted(members), key=len)]
        if entries := entries if running else [entry for entry in entries if entry.waiting]:
            groups.append((category, entries))
    groups.sort(key=lambda group: (-len(group[1]), group[0]))
    unexplained = [numbers for _, entries in groups if (numbers := _without_a_reason(entries))]
    said = ask(unexplained) if unexplained else {}
    runs = Counter(placement.job for placement in mirror.runs.values())
    return [_summary(category, entries, said, runs, now) for category, entries in groups]


def _without_a_reason(entries: Sequence[Entry]) -> list[str]:
    return [entry.id for entry in entries for wait in entry.waiting if wait.state is State.PENDING and not wait.reason]


def _summary(
    category: Category, entries: Sequence[Entry], said: Mapping[str, str], runs: Mapping[str, int], now: float
) -> dict[str, Any]:
    waiting = [entry for entry in entries if entry.waiting]
    reasons: Counter[str] = Counter()
    for entry in waiting:
        for wait in entry.waiting:
            reasons[wait.reason or _BY_STATE.get(wait.state) or said.get(entry.id, "")] += wait.size
    given = {reason: number for reason, number in reasons.most_common() if reason}
    oldest = min((entry.submitted for entry in waiting if entry.submitted), default=None)
    return {
        "id": category.id,
        "request": " ".join(category.request),
        "access_lists": list(category.access_lists),
        "user": category.user or None,
        "project": category.project or None,
        "count": len(entries),
        "waiting": sum(reasons.values()),
        "running": sum(runs.get(entry.id, 0) for entry in entries),
        "oldest_wait": None if oldest is None else max(0, int(now - oldest)),
        "priority": max((entry.priority for entry in waiting if entry.priority is not None), default=None),
        "reason": next(iter(given), None),
        "reasons": given,
        "owners": sorted({entry.owner for entry in entries}),
        "jobs": [entry.id for entry in entries],
    }


def lines(result: Mapping[str, Any]) -> list[str]:
    categories = result["categories"]
    if not categories:
        return ["No jobs are waiting."]
    rows = (
        (
            *(category["count"], category["waiting"], category["running"]),
            "-" if category["oldest_wait"] is None else clock(category["oldest_wait"]),
            *(category["jobs"][0], _request(category), _reason(category)),
        )
        for category in categories
    )
    header = ("JOBS", "WAITING", "RUNNING", "OLDEST", "FIRST", "REQUEST", "REASON")
    jobs = count(sum(category["count"] for category in categories), "job")
    return [
        *table(header, rows, right=header[:5]),
        "",
        f"{jobs} in {count(len(categories), 'category', 'categories')}.",
    ]


def _request(category: Mapping[str, Any]) -> str:
    whose = {"lists": ",".join(category["access_lists"]), "user": category["user"], "project": category["project"]}
    words = [category["request"], *(f"[{name} {value}]" for name, value in whose.items() if value)]
    return " ".join(filter(None, words)) or "(nothing)"


def _reason(category: Mapping[str, Any]) -> str:
    reasons = category["reasons"]
    if reasons.get(category["reason"]) == category["waiting"]:
        return str(category["reason"])
    common = [f"{reason} ({number})" for reason, number in list(reasons.items())[:3]]
    return "; ".join([*common, *["..."] * (len(reasons) > 3)])
