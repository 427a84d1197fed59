# SPDX-License-Identifier: GPL-3.0-or-later
"""Maui's own two texts, byte for byte: `diagnose -p` and the priority part of `showconfig`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ...text import printable
from ..model import Column
from . import parameters
from .formula import Formula, Subtotal, Term
from .jobs import total
from .policy import Policy

_BLOCK_ORDER = ("credential", "fairshare", "service", "target", "resource", "usage")
_RULE = "-" * 8


def diagnose(formula: Formula, order: Sequence[int]) -> str:
    if not order:
        return "no idle jobs in queue\n"
    policy = formula.policy
    magnitudes: Column = formula.zeros
    for subtotal in formula.subtotals:
        magnitudes = [so_far + abs(subtotal.weight * value) for so_far, value in zip(magnitudes, subtotal.values)]
    whole = total([magnitudes[row] for row in order])

    titles, weights, footer, blocks = "", "", "", []
    for subtotal in sorted(
        (each for each in formula.subtotals if each.terms), key=lambda each: _BLOCK_ORDER.index(each.component.part)
    ):
        title, weight = _header(policy, subtotal)
        titles, weights = titles + title, weights + weight
        blocks.append(_rows(policy, subtotal, magnitudes))
        footer += _footer(policy, subtotal, order, whole)

    starred = {row for row, _, _ in formula.jobs.system_priorities()}
    names = [own or name for own, name in zip(formula.jobs.records.texts("maui_name", ""), formula.jobs.ids)]
    rows = [
        _line(printable(name), f"{value:.0f}", "*" if row in starred else " ", "".join(cells))
        for row, (name, value, *cells) in enumerate(zip(names, formula.sums, *blocks))
    ]
    lines = [
        *("diagnosing job priority information (partition: ALL)", ""),
        *(_line("Job", "PRIORITY", "*", titles), _line("Weights".rjust(20), _RULE, " ", weights), ""),
        *(rows[row] for row in order),
        *("", _line("Percent Contribution", _RULE, " ", footer), "", "* indicates system prio set on job", ""),
    ]
    return "\n".join(lines)


def _header(policy: Policy, subtotal: Subtotal) -> tuple[str, str]:
    labels = weights = ""
    for term in subtotal.terms:
        if _is_headed(policy, term):
            colon = ":" * bool(labels)  # one usage factor has no label, and so does not count as a first column
            labels += colon + (f"{term.factor.label:>5}" if term.factor.label else "")
            weights += f"{colon}{policy.values[term.factor.weight]:5d}"
    if not labels:
        return "", ""
    return _block(f"{subtotal.component.title:>5}", [labels]), _block(f"{subtotal.weight:5.0f}", [weights])


def _is_headed(policy: Policy, term: Term) -> bool:
    """Every job has a column that is in the header. A job with a weight of its own may have one more."""
    extras = policy.qos_weights(term.factor.stem).values()
    return bool(policy.values[term.factor.weight]) or any(weight > 0 for weight in extras)


def _rows(policy: Policy, subtotal: Subtotal, magnitudes: Column) -> list[str]:
    """A component's block for each job."""
    weighted = zip(subtotal.values, magnitudes)
    leads = _cells(_absolute(subtotal.weight * value) / whole * 100.0 if whole else 0.0 for value, whole in weighted)
    columns = []
    for term in subtotal.terms:
        if subtotal.component is parameters.TARGET:
            cells = leads
        elif subtotal.component is parameters.CREDENTIAL:
            cells = _cells(map(_absolute, term.values))
        else:
            cells = _cells(subtotal.weight * weight * value for weight, value in zip(term.weights, term.values))
        if not _is_headed(policy, term):
            cells = [cell if weight else "" for cell, weight in zip(cells, term.weights)]
        columns.append(cells)
    return [_block(lead, filter(None, cells)) for lead, cells in zip(leads, zip(*columns))]


def _footer(policy: Policy, subtotal: Subtotal, order: Sequence[int], whole: float) -> str:
    def percent(values: Column, weight: float) -> float:
        amount = total([abs(values[row]) for row in order])
        return _absolute(amount * weight * subtotal.weight * 100.0 / whole) if whole else 0.0

    weights = [(term, policy.values[term.factor.weight]) for term in subtotal.terms]
    lead, *cells = _cells([percent(subtotal.values, 1), *(percent(t.values, w) for t, w in weights if w)])
    return _block(lead, cells)


def _absolute(value: float) -> float:
    return value if value >= 0 else -value  # unlike abs, it leaves -0.0 alone


def _cells(values: Iterable[float]) -> list[str]:
    return [f"{value:5.1f}"[:5] for value in values]


def _block(lead: str, cells: Iterable[str]) -> str:
    inside = ":".join(cells)
    return f" {lead}({inside})" if inside else ""


def _line(name: str, priority: str, marker: str, blocks: str) -> str:
    return f"{name:<20} {priority:>10}{marker} {blocks}"


def shown_settings(policy: Policy) -> dict[str, object]:
    values = policy.values
    return {
        **{name: values[name] for name in parameters.WEIGHTS if values[name] != -1},
        **({} if values["XFMINWCLIMIT"] == -1 else {"XFMINWCLIMIT": _clock(int(values["XFMINWCLIMIT"]))}),
        **{name: values[name] for name in parameters.CAPS if values[name] > 0},
    }


def listing(policy: Policy) -> str:
    lines = "".join(f"{name + '[0]':<32}  {value}\n" for name, value in shown_settings(policy).items())
    return f"\n# Priority Weights\n\n{lines}\n"


def _clock(seconds: int) -> str:
    if not -10 * 86400 < seconds < 100 * 86400:
        return f"{'-INFINITY' if seconds < 0 else 'INFINITY':>11}"
    minutes, second = divmod(abs(seconds), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    lead = f"{days}:{hour:02}" if days else str(hour or "00")
    return f"{'-' * (seconds < 0)}{lead}:{minute:02}:{second:02}"
