# SPDX-License-Identifier: GPL-3.0-or-later
"""Maui's priority function. Terms are added in its order, so that the doubles come out the same to the bit."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from operator import add, mul, sub
from typing import NamedTuple

from ...errors import JobwardenError
from ..model import Column, Ranking
from . import parameters
from .fairshare import Usage
from .jobs import Jobs
from .parameters import MAX_PRIORITY, Component, Factor
from .policy import Policy


class Term(NamedTuple):
    factor: Factor
    weights: Column  # a QOS adds to the global weight
    raw: Column
    values: Column  # after the factor's cap


class Subtotal(NamedTuple):
    component: Component
    weight: float
    terms: list[Term]
    raw: Column
    values: Column  # after the component's cap


class Formula:
    def __init__(
        self, policy: Policy, jobs: Jobs, usage: Usage, class_weights: Mapping[str, float], now: float
    ) -> None:
        self.policy, self.jobs, self.usage, self.class_weights, self.now = policy, jobs, usage, class_weights, now
        self.zeros = [0.0] * len(jobs)
        self.subtotals = [self._subtotal(each) for each in parameters.COMPONENTS if policy.values[each.weight]]
        self.sums: Column = self.zeros
        for subtotal in self.subtotals:
            if subtotal.terms:
                self.sums = [so_far + subtotal.weight * value for so_far, value in zip(self.sums, subtotal.values)]

    def ranking(self) -> Ranking:
        factors: dict[str, Column] = {}
        capped: dict[str, Column] = {}
        for component, weight, terms, raw, values in self.subtotals:
            for term in terms:
                if term.factor.part:
                    name = term.factor.part
                    factors[name] = [weight * each * value + 0.0 for each, value in zip(term.weights, term.values)]
                    if term.values is not term.raw:
                        cuts = zip(term.weights, term.values, term.raw)
                        capped[name] = [weight * each * (value - whole) + 0.0 for each, value, whole in cuts]
            if values is not raw:
                factors[f"{component.part}_cap"] = [weight * (value - whole) + 0.0 for value, whole in zip(values, raw)]

        priorities = self.sums
        negatives = self.policy.values["ENABLENEGJOBPRIORITY"] or self.policy.values["REJECTNEGPRIOJOBS"]
        steps: dict[str, Callable[[Column], Column]] = {
            "floor": lambda column: column if negatives else [1.0 if value < 1 else value for value in column],
            "ceiling": lambda column: _capped(column, MAX_PRIORITY),
            "system_priority": self._with_system_priorities,
        }
        for name, step in steps.items():
            before, priorities = priorities, step(priorities)
            if priorities != before:
                factors[name] = list(map(sub, priorities, before))
        keys = [-int(priority) for priority in priorities]
        return Ranking(self.jobs.labels, priorities, sorted(range(len(keys)), key=keys.__getitem__), factors, capped)

    def _with_system_priorities(self, priorities: Column) -> Column:
        result = list(priorities)
        for row, relative, value in self.jobs.system_priorities():
            result[row] = (result[row] if relative else float(MAX_PRIORITY)) + value
        return result

    def _subtotal(self, component: Component) -> Subtotal:
        terms = []
        for factor in component.factors:
            if factor.label is not None and (weights := self._weights(factor)) is not None:
                raw = self._raw(component, factor, weights)
                terms.append(Term(factor, weights, raw, _capped(raw, self.policy.values[factor.cap])))
        # Only this component's sum does not start from 0, which lets it be -0.0, and diagnose prints that.
        signed = component is parameters.TARGET and len(terms) == len(component.factors)
        total: Column = [-0.0] * len(self.jobs) if signed else self.zeros
        for term in terms:
            total = list(map(add, total, map(mul, term.weights, term.values)))
        weight = float(self.policy.values[component.weight])
        return Subtotal(component, weight, terms, total, _capped(total, self.policy.values[component.cap]))

    def _weights(self, factor: Factor) -> Column | None:
        """Each job's weight for a factor, or None if no job can have one."""
        weight = float(self.policy.values[factor.weight])
        if any((extras := self.policy.qos_weights(factor.stem)).values()):
            return self._by_credential("qos", lambda name: weight + extras.get(name or "", 0))
        if factor.stem == "CLASS" and self.class_weights:
            return self._by_credential("group", lambda name: max(self.class_weights.get(name or "", 0), 0) or weight)
        return [weight] * len(self.jobs) if weight else None

    def _by_credential(self, kind: str, value: Callable[[str | None], float]) -> Column:
        names = self.jobs.credentials(kind)
        values = {name: float(value(name)) for name in set(names)}
        return [values[name] for name in names]

    def _raw(self, component: Component, factor: Factor, weights: Column) -> Column:
        jobs, kind = self.jobs, factor.part.partition("_")[0]
        if component is parameters.CREDENTIAL:
            default = 0 if kind in ("qos", "class") else self.policy.credential(kind, "DEFAULT").priority
            return self._by_credential(kind, lambda name: self.policy.credential(kind, name).priority or default)
        if component is parameters.FAIRSHARE:
            return self._by_credential(kind, lambda name: self.usage.factor(kind, name))
        sources: dict[str, Callable[[], Column]] = {
            "queue_time": lambda: [(self.now - since) / 60.0 if self.now > since else 0.0 for since in self._since],
            "xfactor": lambda: self._expansion(factor, weights),
            "policy_violation": lambda: jobs.records.column("soft_policy_violation", "true or false", False),
            "bypass": lambda: jobs.records.numbers("bypass_count", 0),
            # Maui means to compare the target with the wait, and compares it with the date when the wait began.
            "target_queue_time": lambda: _nearness(self._targets("qttarget"), self._since),
            "target_xfactor": lambda: _nearness(aims := self._targets("xftarget"), self._expansion(factor, aims)),
            "nodes": jobs.nodes,
            "procs": lambda: jobs.amount("procs"),
            "memory": lambda: jobs.amount("mem_mb"),
            "swap": lambda: jobs.amount("swap_mb"),
            "disk": lambda: jobs.amount("disk_mb"),
            "proc_seconds": lambda: list(map(mul, jobs.amount("procs"), jobs.walltimes)),
            "proc_equivalents": jobs.processor_equivalents,
            "walltime": lambda: jobs.walltimes,
            "": lambda: self.zeros,
        }
        return sources[factor.part]()

    @functools.cached_property
    def _since(self) -> Column:
        return self.jobs.waiting_since(bool(self.policy.values["USESYSTEMQUEUETIME"]))

    def _targets(self, key: str) -> Column:
        return self._by_credential("qos", lambda name: getattr(self.policy.credential("qos", name), key))

    def _expansion(self, factor: Factor, needed: Column) -> Column:
        """(wait + walltime) / walltime. Maui's arithmetic is unsigned, so a queue time far ahead wraps round."""
        least = self.policy.values["XFMINWCLIMIT"] % 2**64
        walltimes = self.jobs.requested_walltimes
        asked = zip(walltimes, self.jobs.credentials("qos"))
        divisors = [walltime if qos is None or walltime > least else least for walltime, qos in asked]
        if not all(divisors):
            self._refuse_zero_walltime(factor, [row for row, divisor in enumerate(divisors) if not divisor], needed)
        spans = [self.now - since + walltime for since, walltime in zip(self._since, walltimes)]
        return [float(span if span >= 0 else span + 2**64) / (divisor or 1) for span, divisor in zip(spans, divisors)]

    def _refuse_zero_walltime(self, factor: Factor, rows: list[int], needed: Column) -> None:
        for row in rows:
            if needed[row]:
                origins = self.policy.origins
                line = origins.get(factor.weight) or origins[f"QOSCFG[{self.jobs.credentials('qos')[row]}] XFWEIGHT"]
                raise JobwardenError(
                    f"{self.jobs.records.place(row)} has a walltime of 0, and {line.place} divides by it, so Maui's "
                    "priority is not a number. Give the job a walltime, or a QOS and an XFMINWCLIMIT above 0."
                )


def _capped(column: Column, cap: float) -> Column:
    """The same object if the cap takes nothing."""
    if cap <= 0 or max(column, default=0) <= cap:
        return column
    limit = float(cap)
    return [limit if value > limit else value for value in column]


def _nearness(targets: Column, values: Column) -> Column:
    return [max(0.0001, target - value) ** -2.0 if target > 0 else 0.0 for target, value in zip(targets, values)]
