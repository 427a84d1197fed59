# SPDX-License-Identifier: GPL-3.0-or-later
"""A ranking made into a report: parts that add up, their shares, and the factors that decide the order."""

from __future__ import annotations

import collections
import functools
import itertools
import json
import math
from collections.abc import Iterator, Mapping
from operator import sub
from typing import Any

from .model import Column, Model, Ranking

VERSION = 1
NOTE = "Priority is not start order: limits, reservations, free resources and backfill also decide when a job starts."

# Pairs grow with the square of the queue, so in a long one this many jobs, evenly spaced, stand for all.
_SAMPLE = 60
_PIECE = 5000
_PERCENTAGES = [tenths / 10 for tenths in range(-1000, 1001)]


class Report:
    """`before` is the order as it stands, when `ranking` is that of a what-if."""

    def __init__(
        self,
        model: Model,
        ranking: Ranking,
        before: Ranking | None = None,
        what_if: Mapping[str, Any] | None = None,
        explanation: Mapping[str, Any] | None = None,
        top: int | None = None,
        owner: str | None = None,
    ) -> None:
        used = {name: column for name, column in ranking.factors.items() if any(column) or name in ranking.capped}
        self.model, self.ranking, self.before = model, ranking._replace(factors=used), before
        self.what_if, self.explanation = what_if, explanation
        self.findings = [*model.unused, *model.findings(ranking)]
        self.places = ranking.places()
        self.top, self.owner = top, owner
        self.selected = ranking.order
        self.ineligible = model.ineligible
        if owner is not None:
            self.selected = [row for row in ranking.order if ranking.labels.owners[row] == owner]
            self.ineligible = [job for job in model.ineligible if job.owner == owner]
        self.shown = self.selected[:top]

    @functools.cached_property
    def parts(self) -> dict[str, Column]:
        """Columns that sum to the priority. A capped factor is given whole, and then what its cap takes."""
        parts: dict[str, Column] = {}
        for name, column in self.ranking.factors.items():
            parts[name] = column
            if name in self.ranking.capped:
                parts[name] = list(map(sub, column, self.ranking.capped[name]))
                parts[f"{name}_cap"] = self.ranking.capped[name]
        sums = map(sum, zip(*parts.values())) if parts else itertools.repeat(0)
        rests = list(map(sub, self.ranking.priorities, sums))
        if max(map(abs, rests), default=0) > 1e-7:
            parts["rounding"] = rests
        return parts

    @functools.cached_property
    def shares(self) -> dict[str, Column]:
        """Each factor, after its own cap, as a signed percentage of the sizes of all of a job's factors."""
        factors = self.ranking.factors
        sizes = map(sum, zip(*(map(abs, column) for column in factors.values())))
        scales = [1000 / size if size > 1e-200 else 0 for size in sizes]
        return {
            name: [_PERCENTAGES[int(value * scale + 1000.5)] for value, scale in zip(column, scales)]
            for name, column in factors.items()
        }

    @functools.cached_property
    def moves(self) -> dict[str, Column]:
        """For a what-if, each job's present place and priority, and the places that it would gain."""
        if self.before is None:
            return {}
        was = self.before.places()
        return {"move": list(map(sub, was, self.places)), "was_place": was, "was_priority": self.before.priorities}

    @functools.cached_property
    def gains(self) -> list[dict[str, Any]]:
        """For a what-if, how each owner's jobs would move. Whoever gains most is first."""
        by_owner: dict[str, list[float]] = collections.defaultdict(list)
        for owner, move in zip(self.ranking.labels.owners, self.moves["move"]):
            by_owner[owner].append(move)
        gains: list[dict[str, Any]] = [
            {
                "owner": owner,
                "jobs": len(moves),
                "up": sum(move > 0 for move in moves),
                "down": sum(move < 0 for move in moves),
                "mean_move": round(sum(moves) / len(moves), 2),
            }
            for owner, moves in by_owner.items()
            if any(moves)
        ]
        return sorted(gains, key=lambda gain: (-gain["mean_move"], gain["owner"]))

    @functools.cached_property
    def totals(self) -> list[dict[str, Any]]:
        """A factor that gives every job a million has most of the total and decides nothing, so both are told."""
        ranking, last = self.ranking, len(self.ranking.order) - 1
        sample = sorted({round(step * last / (_SAMPLE - 1)) for step in range(_SAMPLE)}) if last > 0 else []
        pairs = list(itertools.combinations([ranking.order[place] for place in sample], 2))
        decided = collections.Counter(itertools.starmap(ranking.decider, pairs))
        sizes = {name: sum(map(abs, column)) for name, column in ranking.factors.items()}
        totals = [
            {
                "part": name,
                "total": math.fsum(ranking.factors.get(name, ())),
                "share": round(100 * sizes.get(name, 0) / (sum(sizes.values()) or 1), 1),
                "decides": round(100 * decided[name] / (len(pairs) or 1), 1),
            }
            for name in {**sizes, **decided}
        ]
        return sorted(totals, key=lambda total: (-total["decides"], -total["share"]))

    def overview(self) -> dict[str, Any]:
        """The result, but for its jobs."""
        return {
            "version": VERSION,
            "changed": False,
            "model": self.model.name,
            "now": self.model.now,
            "note": NOTE,
            "eligible": len(self.places),
            "owner": self.owner,
            "totals": self.totals,
            "ineligible": [job._asdict() for job in self.ineligible],
            "findings": [finding._asdict() for finding in self.findings],
            "settings": dict(self.model.settings()),
            "what_if": self.what_if
            and {**self.what_if, "moved": sum(map(bool, self.moves["move"])), "owners": self.gains},
            "explanation": self.explanation,
        }

    def columns(self) -> dict[str, Any]:
        """What is said of each job, apart from its parts."""
        ranking = self.ranking
        labels = dict(zip(("id", "name", "owner", "queue"), ranking.labels))
        optional = {name: column for name, column in (("tier", ranking.tiers), ("stale", ranking.stale)) if column}
        return {"place": self.places, **labels, **optional, "priority": ranking.priorities, **self.moves}

    def jobs(self) -> list[dict[str, Any]]:
        size = len(self.places)
        jobs = _records({**self.columns(), "parts": _records(self.parts, size), "shares": _records(self.shares, size)})
        return [jobs[row] for row in self.shown]

    def jobs_as_json(self) -> Iterator[str]:
        """`json.dumps(self.jobs())` in pieces. A long queue takes half the time and memory without the dicts."""
        groups = (self.columns(), self.parts, self.shares)
        own, parts, shares = ([f"{json.dumps(name).replace('%', '%%')}: %s" for name in group] for group in groups)
        layout = f'{{{", ".join(own)}, "parts": {{{", ".join(parts)}}}, "shares": {{{", ".join(shares)}}}}}'
        columns = [column for group in groups for column in group.values()]
        yield "["
        for start in range(0, len(self.shown), _PIECE):
            rows = self.shown[start : start + _PIECE]
            cells = zip(*(_encoded([column[row] for row in rows]) for column in columns))
            yield ", " * bool(start) + ", ".join([layout % job for job in cells])
        yield "]"


def _records(columns: Mapping[str, Any], size: int = 0) -> list[dict[str, Any]]:
    rows = zip(*columns.values()) if columns else itertools.repeat((), size)
    return list(map(dict, map(zip, itertools.repeat(tuple(columns)), rows)))


def _encoded(values: list[Any]) -> list[str]:
    """Most columns repeat a few values, and writing out a float is slow."""
    distinct = list(set(values))
    texts = dict(zip(distinct, json.dumps(distinct, separators=("\n", ""))[1:-1].split("\n")))
    return [texts[value] for value in values]
