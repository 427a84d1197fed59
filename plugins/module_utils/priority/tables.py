# SPDX-License-Identifier: GPL-3.0-or-later
"""A report as text for a terminal, and as CSV."""

from __future__ import annotations

import csv
import io
import itertools
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..text import count, printable, table, terminal_width
from .explain import HORIZON
from .model import Column, Finding
from .report import NOTE, Report

# What a spreadsheet would run as a formula, or rewrite as a number: Grid Engine's task 12.10 is not 12.1.
_NOT_TEXT = re.compile(r"[\s=+\-@]|(?:0\d+|\d*\.\d+|\d+[eE]\d+|\d{16,})$")
_INELIGIBLE_SHOWN = 20
_OWNERS_SHOWN = 5


def lines(report: Report, most: int | None = None) -> Iterator[str]:
    shown = report.shown[:most]
    yield from heading(report.overview(), report.model.title)
    if report.explanation:
        yield from ["", *explanation(report.explanation, report.model.decimals, report.model.held_still)]
    else:
        if shown:
            yield from ["", *_jobs(report, shown)]
        if hidden := len(report.selected) - len(shown):
            yield f"... and {hidden} more"
        if len(report.places) > 1:
            yield from ["", *_totals(report)]
        if ineligible := report.ineligible:
            rows = [(job.id, job.owner, job.reason) for job in ineligible[:_INELIGIBLE_SHOWN]]
            yield from ["", *table(("NOT ELIGIBLE", "OWNER", "REASON"), rows)]
            yield from [f"... and {len(ineligible) - len(rows)} more"] * (len(ineligible) > len(rows))
    if report.findings:
        yield from ["", *map(warning, report.findings)]
    yield from ["", NOTE]


def heading(summary: Mapping[str, Any], title: str) -> list[str]:
    apart = f", {len(summary['ineligible'])} not eligible" if summary["ineligible"] else ""
    found = [f"{title} priority at {moment(summary['now'])}: {count(summary['eligible'], 'eligible job')}{apart}."]
    if what_if := summary["what_if"]:
        changes = [
            *([what_if["config"]] if what_if["config"] else []),
            *(f"{name}={value}" for name, value in what_if["set"].items()),
            *([f"at {moment(what_if['at'])}, with {what_if['held_still']} as now"] if what_if["at"] else []),
        ]
        moved = count(what_if["moved"], "job")
        found.append(printable(f"What if ({'; '.join(changes)}): {moved} would move. Nothing was changed."))
        found += _gains(what_if["owners"])
    if summary["owner"] is not None:
        found.append(printable(f"Only the jobs of {summary['owner']} are listed, at their places in the whole queue."))
    return found


def _gains(owners: Sequence[Mapping[str, Any]]) -> list[str]:
    """Who gains and who loses most."""
    sides = {
        "Gains": [each for each in owners if each["mean_move"] > 0],
        "Loses": [each for each in reversed(owners) if each["mean_move"] < 0],
    }
    found = []
    for label, side in sides.items():
        named = [
            f"{each['owner']} {each['mean_move']:+g} ({count(each['jobs'], 'job')})" for each in side[:_OWNERS_SHOWN]
        ]
        more = f" and {len(side) - len(named)} more" if len(side) > len(named) else ""
        if named:
            found.append(printable(f"{label}, in places for each job: {', '.join(named)}{more}."))
    return found


def warning(finding: Finding) -> str:
    place = f"{finding.file}:{finding.line}" if finding.line else finding.file
    return printable(f"{place or 'note'}: {finding.message}; {finding.fix}.")


def moment(epoch: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(min(max(epoch, 0), 2**37)))


def _span(seconds: int) -> str:
    amounts = zip((seconds // 86400, seconds // 3600 % 24, seconds // 60 % 60, seconds % 60), ("d", "h", "min", "s"))
    return " ".join(f"{amount} {unit}" for amount, unit in amounts if amount)


def explanation(found: Mapping[str, Any], decimals: int, held_still: str) -> Iterator[str]:
    ahead, behind = found["ahead"], found["behind"]
    first, second = (
        printable(job["id"] + f"@{job['queue']}" * (ahead["id"] == behind["id"])) for job in (ahead, behind)
    )
    gap = ahead["priority"] - behind["priority"]
    cause = {
        "partition_tier": f"partition tier comes first, and it has {ahead.get('tier')} to {behind.get('tier')}",
        "tie": "their priorities count as equal, and the tie goes to the job that came first",
    }.get(found["decided_by"], f"it leads by {gap:.{decimals}f}, and {found['decided_by']} gives it the most")
    yield f"Job {first} (place {ahead['place']}) is ahead of job {second} (place {behind['place']}): {cause}."
    total = {"part": "priority", "ahead": ahead["priority"], "behind": behind["priority"], "lead": gap}
    rows = [
        (row["part"], f"{row['ahead']:.{decimals}f}", f"{row['behind']:.{decimals}f}", f"{row['lead']:+.{decimals}f}")
        for row in (*found["differences"], total)
    ]
    header = ("PART", f"JOB {first}", f"JOB {second}", "LEAD")
    yield from ["", *table(header, rows, right=header[1:]), ""]
    wait = found["reverses_after"]
    if wait is None:
        yield f"Waiting alone will not reverse this within {HORIZON // 86400} days, with {held_still} as now."
    elif wait == 0:
        yield f"Job {second} goes ahead as soon as the scheduler recalculates."
    else:
        when = f"after {_span(wait)}, at {moment(found['reverses_at'])}"
        yield f"Waiting alone puts job {second} ahead {when}, with {held_still} as now."


class _GridColumn(NamedTuple):
    heading: str  # padded to the column's width
    format: str
    values: Sequence[Sequence[Any]]  # a list for each place in the format


class _Grid:
    """Columns with one format for every row: laying out cell by cell would take seconds on a long queue."""

    def __init__(self) -> None:
        self.columns: list[_GridColumn] = []

    def text(self, heading: str, column: Sequence[str]) -> None:
        if any(column):
            column = column if "".join(column).isprintable() else list(map(printable, column))
            width = max(len(heading), *map(len, column))
            self.columns.append(_GridColumn(heading.ljust(width), f"%-{width}s", [column]))

    def figure(self, heading: str, column: Column, digits: int = 0, sign: str = "", shares: Column = ()) -> None:
        room = 6 if shares else 0
        width = max(len(heading) - room, *(len(f"%{sign}.{digits}f" % end) for end in (min(column), max(column))))
        layout = f"%{sign}{width}" + (f".{digits}f" if digits else "d")
        values: list[Sequence[Any]] = [column]
        if shares:
            cells = {share: f" {round(share):4d}%" for share in set(shares)}
            layout += "%s"
            values.append([cells[share] for share in shares])
        self.columns.append(_GridColumn(heading.rjust(width + room), layout, values))

    def lines(self, order: Sequence[int]) -> list[str]:
        found: list[str] = []
        for columns in self._tables():
            layout = "  ".join(column.format for column in columns)
            rows = [(layout % row).rstrip() for row in zip(*(each for column in columns for each in column.values))]
            found += ["", "  ".join(column.heading for column in columns).rstrip(), *[rows[row] for row in order]]
        return found[1:]

    def _tables(self) -> list[list[_GridColumn]]:
        """The columns that a terminal has no room for go on in another table, which names the jobs again."""
        job = [column for column in self.columns if column.heading.rstrip() == "JOB"]
        tables: list[list[_GridColumn]] = [[]]
        for column in self.columns:
            if len("  ".join(each.heading for each in (*tables[-1], column))) > terminal_width():
                tables.append(list(job))
            tables[-1].append(column)
        return tables


def _jobs(report: Report, shown: Sequence[int]) -> list[str]:
    ranking, decimals, grid = report.ranking, report.model.decimals, _Grid()
    is_whole = len(shown) == len(report.places)

    def pick(column: Sequence[Any]) -> Sequence[Any]:
        return column if is_whole or not column else [column[row] for row in shown]

    digits = 0 if all(isinstance(priority, int) for priority in ranking.priorities) else decimals
    grid.figure("PLACE", pick(report.places))
    if report.moves:
        grid.text("MOVE", [f"{move:+d}" if move else "=" for move in pick(report.moves["move"])])
    grid.text("JOB", pick(ranking.labels.ids))
    grid.text("OWNER", pick(ranking.labels.owners))
    grid.text("QUEUE", pick(ranking.labels.queues))
    if len(set(ranking.tiers)) > 1:
        grid.figure("TIER", pick(ranking.tiers))
    if report.moves:
        grid.figure("WAS", pick(report.moves["was_priority"]), digits)
    grid.figure("PRIORITY", pick(ranking.priorities), digits)
    remarks = {row: ["not recalculated"] for row, stale in enumerate(pick(ranking.stale)) if stale}
    for name in report.parts:
        column, shares = pick(report.parts[name]), pick(report.shares.get(name, ()))
        if name == "rounding" and max(map(abs, column)) < 0.5 * 10**-decimals:
            continue
        if column.count(0) < len(column) * 0.7:
            grid.figure(printable(name.upper()), column, decimals, "+", shares)
            continue
        for row in itertools.compress(itertools.count(), column):  # a part that few jobs have gets no column
            percent = f" {round(shares[row])}%" if shares else ""
            remarks.setdefault(row, []).append(f"{name} {column[row]:+.{decimals}f}{percent}")
    grid.text("ALSO", [", ".join(remarks[row]) if row in remarks else "" for row in range(len(shown))])
    return grid.lines(shown if is_whole else range(len(shown)))


def _totals(report: Report) -> list[str]:
    decimals = report.model.decimals
    header = ("PART", "TOTAL", "SHARE", "DECIDES")
    rows = [
        (total["part"], f"{total['total']:+.{decimals}f}", f"{total['share']:.1f}%", f"{total['decides']:.1f}%")
        for total in report.totals
    ]
    legend = "DECIDES: the pairs of jobs in which this part gives the one ahead most of its lead."
    return [*table(header, rows, right=header[1:]), legend]


def spreadsheet(report: Report) -> str:
    """One row for each eligible job, in order, and then one for each of the others with its reason."""
    named = {**report.columns(), **report.parts, **{f"{name}_share": each for name, each in report.shares.items()}}
    for name in ("id", "name", "owner", "queue"):
        named[name] = list(map(_cell, named[name]))
    rows = list(zip(*named.values(), [""] * len(report.places)))
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(map(_cell, [*named, "not_eligible"]))
    writer.writerows(rows[row] for row in report.shown)
    for *labels, reason in report.ineligible:
        writer.writerow(["", *map(_cell, labels), *[""] * (len(named) - len(labels) - 1), _cell(reason)])
    return output.getvalue()


def _cell(text: str) -> str:
    return printable(f"'{text}" if _NOT_TEXT.match(text) else text)
