# SPDX-License-Identifier: GPL-3.0-or-later
"""The Grid Engine model. Urgency and tickets are scaled over all waiting and running jobs, so each moves the rest."""

from __future__ import annotations

import copy
import functools
import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..errors import JobwardenError, UsageError
from ..schedulers.gridengine import sched_conf
from ..text import count
from . import spelling
from .model import Change, Column, Finding, Labels, Model, Ranking, indexed, number, without_effect
from .snapshot import Records, Snapshot, read_text

_WEIGHTS = (
    *("weight_priority", "weight_urgency", "weight_ticket", "weight_waiting_time", "weight_deadline"),
    *("weight_tickets_functional", "weight_tickets_share"),
)
_POOLS = {"functional_tickets": "weight_tickets_functional", "share_tickets": "weight_tickets_share"}
_FACTOR_WEIGHTS = {
    "posix": "weight_priority",
    "tickets": "weight_ticket",
    "waiting": "weight_waiting_time",
    "deadline": "weight_deadline",
}
_EPSILON = 1e-5  # a smaller range is none to Grid Engine, and it is qstat's last decimal too
_LARGEST = 1e15


class Policy(NamedTuple):
    weights: dict[str, float]
    urgencies: dict[str, float]  # of each resource
    posix: dict[str, float]  # `qalter -p`, by job number


class GridEngine(Model):
    name = "gridengine"
    title = "Grid Engine"
    decimals = 5
    held_still = "tickets and the set of running jobs"

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot)
        waiting, running = snapshot.jobs(), snapshot.top.records("running", [])
        self.size = size = len(waiting.rows)
        self.labels = Labels(waiting.texts("id"), waiting.texts("name"), waiting.texts("owner"), [""] * size)
        self.submitted = waiting.epochs("submit_time")
        # Running jobs come after the waiting ones. They are not ranked, but they set the scale.
        self.jobs = Records(
            [*waiting.rows, *running.rows], lambda row: waiting.place(row) if row < size else running.place(row - size)
        )
        settings = snapshot.top.fields("settings")
        weights = {name: number(name, settings.text(name), -_LARGEST, _LARGEST) for name in _WEIGHTS}
        self.policy = self.applied = Policy(weights, snapshot.top.numbers("urgencies"), {})

    def settings(self) -> Mapping[str, object]:
        urgencies = {f"urgency[{name}]": value for name, value in self.policy.urgencies.items() if value}
        return {**self.policy.weights, **urgencies}

    def findings(self, ranking: Ranking) -> list[Finding]:
        found = []
        if any(ranking.stale):
            message = f"Grid Engine has not recalculated {count(sum(ranking.stale), 'priority', 'priorities')}"
            fix = "it does so at each scheduling run; `--at +0s` shows the result now"
            found.append(Finding(f"{message} since its weights or its queue changed", fix))
        weights = self.policy.weights
        if not weights["weight_priority"] and any(self.jobs.numbers("posix_priority")[: self.size]):
            found.append(Finding("jobs have a POSIX priority (-p), which has no effect", "set weight_priority"))
        # A deadline weight is there by default, so that no job has a deadline is nothing to remark on.
        weighted = {factor: name for factor, name in _FACTOR_WEIGHTS.items() if weights[name] and factor != "deadline"}
        for name in without_effect(ranking, weighted):
            found.append(Finding(f"{name} has no effect on this order", "every waiting job gets the same from it"))
        return found

    def current(self) -> Ranking:
        factors, margin = self._factors(0)
        priorities = self.jobs.numbers("priority")[: self.size]
        gaps = [priority - sum(parts) for priority, parts in zip(priorities, zip(*factors.values()))]
        factors["not_recalculated"] = [gap if abs(gap) > margin else 0.0 for gap in gaps]
        # qstat's own order knows the decimals that it does not print.
        order = sorted(range(self.size), key=lambda row: -priorities[row])
        return Ranking(self.labels, priorities, order, factors, stale=[abs(gap) > margin for gap in gaps])

    def predict(self, later: float | None = None) -> Ranking:
        factors, _ = self._factors(later or 0)
        priorities = [sum(parts) for parts in zip(*factors.values())]
        ties = zip(self.submitted, self.jobs.numbers("number"))
        keys = [(-round(priority, 12), tie) for priority, tie in zip(priorities, ties)]
        return Ranking(self.labels, priorities, sorted(range(self.size), key=keys.__getitem__), factors)

    def _factors(self, later: float) -> tuple[dict[str, Column], float]:
        """The parts of each waiting job's priority, and how far qstat's rounding may put their sum out."""
        weights, size = self.policy.weights, self.size
        changed = [self.policy.posix.get(str(job)) for job in self.jobs.numbers("number")[:size]]
        posix = [old if new is None else new for old, new in zip(self.jobs.numbers("posix_priority"), changed)]
        factors: dict[str, Column] = {"posix": [weights["weight_priority"] * (each + 1024) / 2048 for each in posix]}

        urgencies = {
            "resources": self._resources(),
            "waiting": self._waiting(later),
            "deadline": self._deadlines(later),
        }
        totals = list(map(sum, zip(*urgencies.values())))
        span = max(totals, default=0) - min(totals, default=0)
        if span < _EPSILON:
            factors["equal_urgency"] = [weights["weight_urgency"] / 2] * size
        else:
            least, scale = totals.index(min(totals)), weights["weight_urgency"] / span
            for name, column in urgencies.items():  # each is counted from what the least urgent job has
                factors[name] = [scale * (value - column[least]) + 0.0 for value in column[:size]]

        factors["tickets"] = [weights["weight_ticket"] * share for share in self._tickets()[:size]]
        # qstat gives urgencies in whole numbers.
        blur = abs(weights["weight_urgency"]) * 3 / span if span >= _EPSILON else 0
        return factors, _EPSILON * (1 + abs(weights["weight_ticket"])) + blur

    def _resources(self) -> Column:
        values = self.jobs.numbers("resource_urgency")
        for name, urgency in self.policy.urgencies.items():
            if step := urgency - self.applied.urgencies[name]:
                asked = self.jobs.numbers(name) if name == "slots" else self.jobs.objects("requests").numbers(name, 0)
                values = [value + step * amount for value, amount in zip(values, asked)]
        return values

    def _waiting(self, later: float) -> Column:
        weight = self.policy.weights["weight_waiting_time"]
        return [weight * (waited + later) for waited in self._waited]

    @functools.cached_property
    def _waited(self) -> Column:
        """Seconds since submission. For a running job, qstat may give only the urgency that they earned."""
        weight = self.applied.weights["weight_waiting_time"]
        earned = [urgency / weight if weight else 0 for urgency in self.jobs.numbers("waiting_urgency")]
        lag = statistics.median([self.now - time - old for time, old in zip(self.submitted, earned)] or [0])
        times = self.jobs.epochs("submit_time", None)
        return [old + lag if time is None else self.now - time for time, old in zip(times, earned)]

    def _deadlines(self, later: float) -> Column:
        weight, applied = (policy.weights["weight_deadline"] for policy in (self.policy, self.applied))
        values = []
        for deadline, reported in zip(self.jobs.epochs("deadline", None), self.jobs.numbers("deadline_urgency")):
            nearness = 1 / max(deadline - self.now - later, 1) if deadline else 0
            if deadline and applied and not later:  # as at the last scheduling run, which was a moment ago
                nearness = min(max(nearness, (reported - 0.5) / applied), (reported + 0.5) / applied)
            values.append(weight * nearness)
        return values

    def _tickets(self) -> Column:
        """Each job's tickets as a share of the most that any job has."""
        if all(self.policy.weights[name] == self.applied.weights[name] for name in _POOLS.values()):
            return self.jobs.numbers("normalised_tickets")
        totals = self._ticket_totals()
        most = max(totals, default=0)
        return [total / most if most >= _EPSILON else 0.5 for total in totals]

    def _ticket_totals(self) -> Column:
        totals = self.jobs.numbers("override_tickets")
        for pool, name in _POOLS.items():
            ratio = self.policy.weights[name] / (self.applied.weights[name] or 1)
            totals = [total + ratio * tickets for total, tickets in zip(totals, self.jobs.numbers(pool))]
        return totals

    def turning_points(self) -> list[float]:
        return list(filter(None, self.jobs.epochs("deadline", None)[: self.size]))

    def changed(self, change: Change) -> GridEngine:
        policy = copy.deepcopy(self.applied)
        unused = self._load(change.config, policy) if change.config else []
        for name, value in change.settings.items():
            stem, index = indexed(name)
            if name in _WEIGHTS:
                policy.weights[name] = number(name, value, 0, _LARGEST)
            elif stem == "urgency" and index in policy.urgencies:
                policy.urgencies[index] = number(name, value, -_LARGEST, _LARGEST)
            elif stem == "priority" and index in map(str, self.jobs.numbers("number")):
                policy.posix[index] = number(name, value, -1023, 1024, whole=True)
            else:
                known = ", ".join([*_WEIGHTS, "urgency[RESOURCE] or priority[JOB], for one that exists"])
                raise UsageError(f"{name} is not a Grid Engine setting that can be tried; try {known}")
        for name in _POOLS.values():
            if policy.weights[name] and not self.applied.weights[name]:
                raise UsageError(f"{name} is 0 now, so Grid Engine does not say how it would share those tickets out")
        other = copy.copy(self)
        other.policy, other.unused = policy, unused
        return other

    def _load(self, path: str, policy: Policy) -> list[Finding]:
        """Take the weights of a file like `qconf -ssconf`'s. Return what else in it differs from the cluster."""
        present = self.snapshot.top.texts("settings")
        given: set[str] = set()
        unused = []
        for line_number, line in enumerate(read_text(path).replace("\\\n", "").split("\n"), 1):
            name, value, *_ = *line.partition("#")[0].split(), "", ""
            if name in given:
                unused.append(
                    Finding(f"{name} is given again, and only this value is used", "remove one", path, line_number)
                )
            if name in _WEIGHTS:
                given.add(name)
                policy.weights[name] = number(f"{path}:{line_number}: {name}", value, 0, _LARGEST)
            elif name and name not in present:
                message = f"Grid Engine has no setting {name[:60]}, so this line was not used"
                unused.append(Finding(message, spelling.advice(name, present), path, line_number))
            elif name and not sched_conf.same(name, value, present[name]):
                message = f"the effect of {name} {value} cannot be predicted"
                unused.append(Finding(message, "the order shown is without it", path, line_number))
        if not given:
            raise JobwardenError(f"{path} sets no weight; write it as `qconf -ssconf` does")
        return unused

    def narrowed(self, rows: Sequence[int]) -> GridEngine:
        # Waiting adds the same to every job, so only one with a deadline can come to be the least or most urgent.
        deadlines = self.jobs.epochs("deadline", None)
        steady = [(sum(pair), row) for row, pair in enumerate(zip(self._resources(), self._waiting(0)))]
        steady = [pair for pair in steady if not deadlines[pair[1]]]
        tickets = self._ticket_totals()
        others = {row for row, deadline in enumerate(deadlines) if deadline} | {tickets.index(max(tickets))}
        others.update(pair[1] for pair in ([min(steady), max(steady)] if steady else []))
        scale = [{**self.jobs.rows[row], "submit_time": self.now - self._waited[row]} for row in sorted(others)]
        other = GridEngine(self.snapshot.only(rows).having(running=scale))
        other.policy = self.policy
        return other
