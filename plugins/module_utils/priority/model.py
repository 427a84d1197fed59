# SPDX-License-Identifier: GPL-3.0-or-later
"""What every priority model gives. Values are held as columns, one entry a job, so that a long queue is cheap."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import ClassVar, NamedTuple

from ..errors import UsageError
from ..schedulers.base import parse_tasks
from .snapshot import Snapshot

Column = Sequence[float]
_TASKS = re.compile(r"(\d+[._])\[?([\d,:-]{1,10000})(?:%\d+)?\]?", re.ASCII)


class Labels(NamedTuple):
    ids: Sequence[str]
    names: Sequence[str]
    owners: Sequence[str]
    queues: Sequence[str]


class Ineligible(NamedTuple):
    """A waiting job that the scheduler leaves out of the order."""

    id: str
    name: str
    owner: str
    queue: str
    reason: str


class Finding(NamedTuple):
    """Something that an admin would not expect of their settings or of the numbers."""

    message: str
    fix: str
    file: str = ""
    line: int = 0


class Ranking(NamedTuple):
    labels: Labels
    priorities: Column
    order: Sequence[int]  # rows, the first in line first
    factors: Mapping[str, Column]  # they sum to the priority, but for the scheduler's rounding
    capped: Mapping[str, Column] = {}  # what a factor's own cap has already taken from it; zero or negative
    tiers: Sequence[int] = ()  # where the scheduler has them, they come before priority
    stale: Sequence[bool] = ()  # the scheduler's value is not what its present settings give

    def places(self) -> list[int]:
        """Each row's place, from 1."""
        places = [0] * len(self.order)
        for place, row in enumerate(self.order, 1):
            places[row] = place
        return places

    def decider(self, ahead: int, behind: int) -> str:
        """What gives one row most of its lead over another."""
        if self.tiers and self.tiers[ahead] != self.tiers[behind]:
            return "partition_tier"
        if self.priorities[ahead] <= self.priorities[behind] or not self.factors:
            return "tie"
        return max(self.factors, key=lambda name: self.factors[name][ahead] - self.factors[name][behind])

    def row_of(self, job: str) -> int | None:
        """The best-placed row that `job` names, or `job@partition`."""
        ids, queues = self.labels.ids, self.labels.queues
        wanted, _, queue = job.partition("@")
        stem = task[1] if (task := _TASKS.fullmatch(wanted)) else wanted
        rows = [row for row in self.order if ids[row].startswith(stem) and queue in ("", queues[row])]
        exact = [row for row in rows if ids[row] == wanted]
        return next(iter(exact or [row for row in rows if names(wanted, ids[row])]), None)


def names(wanted: str, listed: str) -> bool:
    """Whether a row is the job, a part of it such as `12_[1-9]` or `12.server`, or a range that has the task."""
    if listed == wanted or (listed.startswith(wanted) and listed[len(wanted)] in "._+["):
        return True
    task, tasks = _TASKS.fullmatch(wanted), _TASKS.fullmatch(listed)
    if not (task and tasks and task[1] == tasks[1] and task[2].isdigit() and len(task[2]) < 11):
        return False
    try:
        return any(int(task[2]) in span for span in parse_tasks(tasks[2]))
    except ValueError:  # a list that the scheduler has cut short
        return False


class Change(NamedTuple):
    """Settings to try: those of another file, and then single ones."""

    config: str = ""
    settings: Mapping[str, str] = {}


class Model(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    decimals: ClassVar[int]  # enough to tell two jobs apart
    held_still: ClassVar[str]  # what a look at a later time cannot foresee
    unused: Sequence[Finding] = ()  # what a file that is being tried has, and the prediction does not use

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.now = snapshot.top.epoch("now")
        self.ineligible = [Ineligible(*row) for row in zip(*map(snapshot.ineligible().texts, Ineligible._fields))]

    @abstractmethod
    def settings(self) -> Mapping[str, object]:
        """The settings that bear on priority, under the scheduler's own names."""

    def listing(self) -> str:
        return "".join(f"{name:<32}  {value}\n" for name, value in self.settings().items())

    @abstractmethod
    def findings(self, ranking: Ranking) -> list[Finding]: ...

    def current(self) -> Ranking:
        """The order as the scheduler has it."""
        return self.predict()

    @abstractmethod
    def predict(self, later: float | None = None) -> Ranking:
        """The order once the scheduler has applied this model's settings.

        That is `later` seconds after the snapshot, or by default with the waiting times that it last used.
        """

    def turning_points(self) -> list[float]:
        """Times around which priorities change abruptly."""
        return []

    @abstractmethod
    def changed(self, change: Change) -> Model:
        """The same jobs, in the same rows, under other settings."""

    @abstractmethod
    def narrowed(self, rows: Sequence[int]) -> Model:
        """A model of just these rows, in which they have the same priorities at any time."""


def indexed(name: str) -> tuple[str, str]:
    """Split `PriorityTier[debug]`. A plain name has an empty index."""
    stem, _, rest = name.partition("[")
    return stem, rest.removesuffix("]")


def number(name: str, text: str, low: float, high: float, whole: bool = False) -> float:
    """A setting's value, checked."""
    try:
        value = int(text) if whole else float(text)
        if low <= value <= high:
            return value
    except ValueError:
        pass
    raise UsageError(f"{name} is {text!r}; it takes a {'whole ' if whole else ''}number from {low:.0f} to {high:.0f}")


def without_effect(ranking: Ranking, weights: Mapping[str, str]) -> list[str]:
    """The settings, given by the factor that each one weighs, that add the same to every job."""
    overridden = ranking.factors.get("set_by_admin") or [0] * len(ranking.order)
    counted = [not value for value in overridden]
    values = {name: set(compress(ranking.factors.get(factor, ()), counted)) for factor, name in weights.items()}
    return [name for name, distinct in values.items() if len(distinct) < 2 <= sum(counted)]
