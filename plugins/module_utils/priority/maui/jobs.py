# SPDX-License-Identifier: GPL-3.0-or-later
"""The jobs of a Maui snapshot, as columns. A field is read and checked only when a weight calls for it."""

from __future__ import annotations

import bisect
import functools
import itertools
from collections.abc import Sequence

from ..model import Column, Labels
from ..snapshot import Records, Snapshot
from .syntax import int32

_AMOUNTS = ("procs", "mem_mb", "swap_mb", "disk_mb")


class Jobs:
    def __init__(self, snapshot: Snapshot) -> None:
        self.now = snapshot.top.epoch("now")
        self.records = snapshot.jobs()
        cluster = snapshot.top.fields("cluster")
        self.cluster = [cluster.number(amount, 0, low=0) for amount in _AMOUNTS]
        self.ids = self.records.texts("name")
        self._credentials: dict[str, Sequence[str | None]] = {}
        self._amounts: dict[str, list[float]] = {}

    def __len__(self) -> int:
        return len(self.ids)

    def credentials(self, kind: str) -> Sequence[str | None]:
        if kind not in self._credentials:
            self._credentials[kind] = self.records.texts(kind, None)
        return self._credentials[kind]

    @functools.cached_property
    def labels(self) -> Labels:
        names, owners, queues = (self.records.texts(key, "") for key in ("job_name", "user", "class"))
        return Labels(self.ids, names, owners, queues)

    def waiting_since(self, by_system_time: bool) -> list[float]:
        times = self.records.epochs("submit_time")
        if by_system_time:
            eligible = self.records.epochs("system_queue_time", None)
            times = [submitted if time is None else time for time, submitted in zip(eligible, times)]
        durations = self.records.numbers("effective_queue_duration", 0)
        return [self.now - duration if duration > 0 else time for duration, time in zip(durations, times)]

    @functools.cached_property
    def requested_walltimes(self) -> Column:
        return self.records.numbers("requested_walltime", low=0)

    @functools.cached_property
    def walltimes(self) -> Column:
        effective = self.records.numbers("effective_walltime", None, low=0)
        return [asked if given is None else given for given, asked in zip(effective, self.requested_walltimes)]

    def system_priorities(self) -> list[tuple[int, bool, float]]:
        """The row of each job that has one, whether it is relative, and its value."""
        found = self.records.column("system_priority", "an object", None)
        rows = [row for row, given in enumerate(found) if given]
        given = Records([found[row] for row in rows], lambda at: f"{self.records.place(rows[at])}, system_priority")
        modes = given.texts("mode")
        for at, mode in enumerate(modes):
            if mode not in ("absolute", "relative"):
                given.refuse("mode", '"absolute" or "relative"', at)
        triples = zip(rows, (mode == "relative" for mode in modes), given.numbers("value"))
        return [(row, relative, value) for row, relative, value in triples if relative or value > 0]

    @functools.cached_property
    def _requests(self) -> tuple[Records, list[int]]:
        """Every job's requests in one list, and where each job's end."""
        lists = self.records.column("requests", "a list")
        ends = list(itertools.accumulate(map(len, lists)))
        requests = list(itertools.chain.from_iterable(lists))
        return Records(requests, lambda at: f"{self.records.place(bisect.bisect(ends, at))}, requests"), ends

    def _by_job(self, values: list[float]) -> list[float]:
        ends = self._requests[1]
        spans = zip([0, *ends], ends)
        return [values[start] if end - start == 1 else total(values[start:end]) for start, end in spans]

    def _asked(self, key: str) -> list[float]:
        if key not in self._amounts:
            self._amounts[key] = self._requests[0].numbers(key, int(key in ("tasks", "procs_per_task")), low=0)
        return self._amounts[key]

    def nodes(self) -> Column:
        return self._by_job(self._asked("nodes"))

    def amount(self, name: str) -> Column:
        """Tasks times what each needs. Maui multiplies in 32 bits, so a huge request turns negative."""
        products = [tasks * each for tasks, each in zip(self._asked("tasks"), self._asked(f"{name}_per_task"))]
        return self._by_job(products if max(products, default=0) < 2**31 else list(map(int32, products)))

    def processor_equivalents(self) -> Column:
        """The processors that a job is worth, going by the largest share of the cluster that a task takes."""
        processors = self.cluster[0]
        if not processors:
            return [0.0] * len(self)
        shares = [0.0] * len(self._requests[0].rows)
        for amount, whole in zip(_AMOUNTS, self.cluster):
            if whole:
                asked = zip(shares, self._asked(f"{amount}_per_task"))
                shares = [share if share > (other := each / whole) else other for share, each in asked]
        by_request = [tasks * share for tasks, share in zip(self._asked("tasks"), shares)]
        return [share * processors for share in self._by_job(by_request)]


def total(values: Column) -> float:
    """A sum with C's rounding. Python's own compensates for it since 3.12."""
    result = 0.0
    for value in values:
        result += value
    return result
