# SPDX-License-Identifier: GPL-3.0-or-later
"""The Slurm model. The points are sprio's; each factor is also worked out afresh, to check them and to predict."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Optional

from ...errors import JobwardenError, UsageError
from ...text import count
from ..model import Change, Column, Finding, Labels, Model, Ranking, without_effect
from ..snapshot import Snapshot
from . import conf
from .policy import NO_LIMIT, WEIGHTS, Policy, amounts, seconds

Estimates = Sequence[Optional[float]]

# How late a recalculation, or the start of a new job's ageing, may be.
_SLACK = 65


class Slurm(Model):
    name = "slurm"
    title = "Slurm"
    decimals = 1
    held_still = "fairshare and site factors"

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot)
        self.jobs = jobs = snapshot.jobs()
        self.labels = Labels(*map(jobs.texts, ("id", "name", "owner", "partition")))
        self.fixed = jobs.column("fixed", "true or false")
        self.reported = jobs.numbers("priority")
        self.policy = self.applied = Policy(snapshot)
        self.points = jobs.objects("points")
        self.factors = list(dict.fromkeys([*WEIGHTS, *(factor for row in self.points.rows for factor in row)]))

    def settings(self) -> Mapping[str, object]:
        return self.policy.shown

    def findings(self, ranking: Ranking) -> list[Finding]:
        found = []
        if any(ranking.stale):
            factors = ", ".join(factor for factor, (_, stale) in self._checked.items() if any(stale)) or "partitions"
            message = f"Slurm has not recalculated {count(sum(ranking.stale), 'priority', 'priorities')} ({factors})"
            fix = f"it does so every {self.applied.period / 60:g} min; `--at +0s` shows the result now"
            found.append(Finding(f"{message} since its settings changed", fix))
        weighted = {factor: WEIGHTS.get(factor, factor) for factor, weight in self.policy.weights.items() if weight}
        for setting in without_effect(ranking, weighted):
            name = setting if setting in WEIGHTS.values() else f"PriorityWeightTRES {setting.removeprefix('tres_')}"
            found.append(Finding(f"{name} has no effect on this order", "every waiting job gets the same from it"))
        if "INCR_ONLY" in self.policy.flags:
            message = "with PriorityFlags=INCR_ONLY, a job keeps an earlier priority if that was higher"
            found.append(Finding(message, "compare with `squeue -O JobID,PriorityLong`"))
        if self.snapshot.document.get("partial"):
            found.append(Finding("PrivateData hides other users' jobs, so places count only yours", "run this as root"))
        return found

    def current(self) -> Ranking:
        factors = {factor: points for factor, (points, _) in self._checked.items()}
        outdated = self.jobs.column("outdated", "true or false", False)
        stale = list(map(any, zip(outdated, *(flags for _, flags in self._checked.values()))))
        return self._ranking(factors, self.reported)._replace(stale=stale)

    def predict(self, later: float | None = None) -> Ranking:
        factors = {factor: self._predicted(factor, later) for factor in {**self._checked, **self.policy.weights}}
        before = _sums({factor: points for factor, (points, _) in self._checked.items()})
        priorities = [
            # sprio's decimals could tip a sum over a whole number, so one that has not changed keeps Slurm's word.
            reported if fixed or abs(new - old) < 1e-9 else math.floor(min(max(new, 1), NO_LIMIT) + 1e-9)
            for reported, fixed, new, old in zip(self.reported, self.fixed, _sums(factors), before)
        ]
        return self._ranking(factors, priorities)

    def _ranking(self, factors: Mapping[str, Column], priorities: Column) -> Ranking:
        sums = list(zip(_sums(factors), self.fixed))
        adjustments = {
            "floor": [1 - total if total < 1 and not fixed else 0.0 for total, fixed in sums],
            "ceiling": [min(NO_LIMIT - total, 0.0) for total, _ in sums],
            "set_by_admin": [priority if fixed else 0.0 for priority, fixed in zip(priorities, self.fixed)],
        }
        tiers = [int(self.policy.tiers.get(partition, 1)) for partition in self.labels.queues]
        ties = zip(self.jobs.epochs("submit_time"), self.jobs.numbers("number"))
        keys = [(-tier, -priority, tie) for tier, priority, tie in zip(tiers, priorities, ties)]
        order = sorted(range(len(keys)), key=keys.__getitem__)
        return Ranking(self.labels, priorities, order, {**factors, **adjustments}, tiers=tiers)

    @functools.cached_property
    def _checked(self) -> dict[str, tuple[Column, list[bool]]]:
        """Each factor's points as Slurm holds them, and whether they are not what its settings now give."""
        return {factor: self._check(factor) for factor in dict.fromkeys([*self.factors, *self.applied.weights])}

    def _check(self, factor: str) -> tuple[Column, list[bool]]:
        points, weight = self.points.numbers(factor, 0.0), self.applied.weights.get(factor, 0)
        if factor in ("site", "nice"):
            return points, [False] * len(points)
        if not weight:
            return points, [value != 0 for value in points]
        # sprio rounds TRES points, and sshare a fairshare factor.
        margin = 0.501 if factor not in WEIGHTS or weight >= 10**7 else weight * 1e-7
        margin += weight * 1e-6 * (factor == "fairshare")
        if factor == "age":
            rate = weight / (self.applied.max_age or 1)
            rows = zip(points, self._estimates(factor, self.applied, 0), self.fixed)
            lag = self.applied.period + _SLACK
            return points, [
                not fixed and not _is_recent_wait(value / rate, weight * (age or 0) / rate, lag, margin / rate)
                for value, age, fixed in rows
            ]
        values, stale = list(points), [False] * len(points)
        for row, estimate in enumerate(self._estimates(factor, self.applied, 0)):
            if estimate is None or self.fixed[row]:
                continue
            if abs(values[row] - weight * estimate) > margin:
                stale[row] = factor != "job_size" or _is_other_weight(values[row], estimate, margin)
            elif factor != "fairshare":
                values[row] = weight * estimate
        return values, stale

    def _predicted(self, factor: str, later: float | None) -> Column:
        points, stale = self._checked.get(factor) or self._check(factor)
        if factor == "nice" and self.policy.nices:
            rows = zip(self.labels.ids, points, self.fixed)
            return [value if fixed else 0.0 - self.policy.nices.get(job, -value) for job, value, fixed in rows]
        if factor in ("site", "nice"):
            return points
        weight, applied = self.policy.weights.get(factor, 0), self.applied.weights.get(factor, 0)
        if not weight:
            return [0.0] * len(points)
        values, ages = [], factor == "age" and later is not None
        estimates = zip(self._estimates(factor, self.applied, 0), self._estimates(factor, self.policy, later or 0))
        for row, (before, after) in enumerate(estimates):
            if self.fixed[row] or (applied and before == after and not (stale[row] or ages)):
                values.append(points[row] * (weight / (applied or 1)))
            else:
                # Slurm too gives nothing to a job that has no association or QOS.
                values.append(weight * (after or 0))
        return values

    def _estimates(self, factor: str, policy: Policy, later: float) -> Estimates:
        """A factor before its weight, from what the job asked for; None where that is not known."""
        jobs, partitions = self.jobs, self.labels.queues
        if factor == "age":
            return [_age(self.now, later, policy.max_age, *times) for times in self._times]
        if factor == "fairshare":
            return jobs.numbers("fairshare", None)
        if factor == "job_size":
            cluster = self.snapshot.top.fields("cluster")
            size = functools.cache(functools.partial(_size, policy, cluster.number("nodes"), cluster.number("cpus")))
            return list(map(size, jobs.texts("tres"), jobs.texts("time_limit")))
        values: Estimates
        if factor == "association":
            values = jobs.numbers("association_priority", None)
            highest = self.snapshot.top.number("highest_association_priority")
        elif factor == "partition":
            values, highest = list(map(policy.job_factors.get, partitions)), max(policy.job_factors.values(), default=0)
        elif factor == "qos":
            values, highest = list(map(policy.qos.get, jobs.texts("qos"))), max(policy.qos.values(), default=0)
        else:
            asked = [amounts(text).get(factor, 0) for text in jobs.texts("tres")]
            if not policy.normalises("tres"):
                return asked
            whole = {name: capacity.get(factor) or math.inf for name, capacity in policy.capacities.items()}
            return [amount / whole[name] if name in whole else None for amount, name in zip(asked, partitions)]
        divisor = highest if highest and policy.normalises(factor) else 1
        return [None if value is None else value / divisor for value in values]

    @functools.cached_property
    def _times(self) -> list[tuple[float, float | None]]:
        return list(zip(self.jobs.epochs("submit_time"), self.jobs.epochs("accrue_time", None)))

    def changed(self, change: Change) -> Slurm:
        other = copy.copy(self)
        other.policy = policy = Policy(self.snapshot)
        if change.config:
            other.unused = conf.load(policy, change.config)
        for name, value in change.settings.items():
            policy.set(name, value)
        if flags := policy.unmodelled_flags() ^ self.applied.unmodelled_flags():
            raise UsageError(f"the effect of changing PriorityFlags {', '.join(sorted(flags))} cannot be predicted")
        policy.nices = self._nices_by_row(policy.nices)
        for factor in ("association", "fairshare", "qos"):
            turned_on = policy.weights[factor] and not self.applied.weights[factor]
            if turned_on and set(self._estimates(factor, policy, 0)) == {None}:
                raise JobwardenError(
                    f"{WEIGHTS[factor]} cannot be tried: it needs the accounting database, which is not set up, did "
                    "not answer, or knows none of these jobs' users"
                )
        return other

    def _nices_by_row(self, nices: Mapping[str, float]) -> dict[str, float]:
        """An array's number stands for all of its rows."""
        found = {}
        for job, nice in nices.items():
            rows = [listed for listed in self.labels.ids if job in (listed, listed.partition("_")[0])]
            if not rows:
                raise UsageError(f"Nice[{job}]: no eligible job or array has that id")
            found.update(dict.fromkeys(rows, nice))
        return found

    def narrowed(self, rows: Sequence[int]) -> Slurm:
        other = Slurm(self.snapshot.only(rows))
        other.policy = self.policy
        return other


def _sums(factors: Mapping[str, Column]) -> Column:
    return list(map(sum, zip(*factors.values())))


def _age(now: float, later: float, max_age: float, submitted: float, accruing: float | None) -> float:
    if accruing is None:  # a new job is about to start ageing; an older one is kept from it by a limit
        accruing = submitted if now - submitted < _SLACK else math.inf
    waited = max(now + later - accruing, 0)
    return waited / max_age if waited < max_age else 1.0


def _size(policy: Policy, all_nodes: float, all_cpus: float, requested: str, time_limit: str) -> float | None:
    nodes, cpus = amounts(requested).get("tres_node", 1), amounts(requested).get("tres_cpu", 1)
    if not all_nodes or not all_cpus:
        return None
    if "SMALL_RELATIVE_TO_TIME" in policy.flags:
        minutes = math.ceil(seconds("a time limit", time_limit) / 60) if time_limit[:1].isdigit() else NO_LIMIT
        size = max(nodes / all_nodes, cpus / all_cpus) / (minutes or 1)
    else:
        size = (nodes / all_nodes + cpus / all_cpus) / 2
    return min(max(1 - size if policy.favors_small else size, 0.0), 1.0)


def _is_recent_wait(counted: float, waited: float, lag: float, margin: float) -> bool:
    """Under the present weight, age points stand for a whole number of seconds, counted no more than `lag` ago."""
    return -lag <= counted - waited <= margin and abs(counted - round(counted)) <= margin


def _is_other_weight(points: float, size: float, margin: float) -> bool:
    """Slurm may count more CPUs than were asked for, and does not say. A former weight shows as a round number."""
    weight = float(f"{points / size:.3g}") if size else 0
    return abs(points - weight * size) <= margin
