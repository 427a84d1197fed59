# SPDX-License-Identifier: GPL-3.0-or-later
"""Who leaks, how much that holds, and what would stop it: sums over the leaks that the logs record."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from typing import Any, NamedTuple

from ..errors import UsageError
from ..hostlist import natural
from ..hosts.fleet import Fleet
from ..leftovers.launch_kinds import LAUNCHES
from ..leftovers.report import paragraphs, problem_lines
from ..node.audit import timestamp
from ..node.log_files import epoch
from ..node.log_leaks import Sighting
from ..schedulers.base import Scheduler
from ..text import count, table
from . import gather, period

SINCE = "30d"
GROUPINGS = ("user", "program", "node")
MOST_ROWS = 40  # for a person; the JSON has them all
_DAY = 86400


class LeakOptions(NamedTuple):
    by: str = "user"  # one of GROUPINGS
    since: str = SINCE
    user: str | None = None


class Total:
    """What some leaks add up to."""

    def __init__(self) -> None:
        self.jobs: dict[str, set[tuple[str, str]]] = {}  # by how they were launched
        self.processes = self.not_ended = 0
        self.core_seconds = self.gpu_seconds = self.avoidable_core_seconds = self.avoidable_gpu_seconds = 0.0

    def add(self, other: Total) -> None:
        """Count another total's leaks too."""
        for launch, jobs in other.jobs.items():
            self.jobs.setdefault(launch, set()).update(jobs)
        self.processes += other.processes
        self.not_ended += other.not_ended
        self.core_seconds += other.core_seconds
        self.gpu_seconds += other.gpu_seconds
        self.avoidable_core_seconds += other.avoidable_core_seconds
        self.avoidable_gpu_seconds += other.avoidable_gpu_seconds

    def encode(self) -> dict[str, Any]:
        """The fields of a row. The commonest way of launching is first."""
        launches = sorted(self.jobs, key=lambda launch: (-len(self.jobs[launch]), launch))
        return {
            "jobs": len(set().union(*self.jobs.values())),
            "processes": self.processes,
            "not_ended": self.not_ended,
            "core_hours": round(self.core_seconds / 3600, 4),
            "gpu_hours": round(self.gpu_seconds / 3600, 4),
            "avoidable_core_hours": round(self.avoidable_core_seconds / 3600, 4),
            "avoidable_gpu_hours": round(self.avoidable_gpu_seconds / 3600, 4),
            "launches": {launch: len(self.jobs[launch]) for launch in launches},
        }


class Tally:
    """The totals of a period, by group and by day (UTC)."""

    def __init__(self, since: float, until: float) -> None:
        self.since, self.until = since, until
        self.groups: dict[object, Total] = {}
        self.days: dict[int, Total] = {}

    def add(self, group: object, sightings: list[Sighting]) -> None:
        """Count one leak, once, from all sightings of it."""
        sightings.sort(key=lambda each: (each.last, each.ended))
        newest, total = sightings[-1], _total(self.groups, group)
        launch = newest.launch if newest.launch in LAUNCHES else "other"
        processes = max([each.processes for each in sightings])
        for counted in (total, _total(self.days, int(min(sightings[0].first, self.until) // _DAY))):
            counted.jobs.setdefault(launch, set()).add((newest.scheduler, newest.job))
            counted.processes += processes
        if not newest.ended:
            total.not_ended += newest.processes

        first_reported = min([each.first for each in sightings if not each.ended], default=self.until)
        for sighting, start, end in self._stretches(sightings):
            avoidable = max(end - max(start, first_reported), 0)
            total.core_seconds += sighting.cores * (end - start)
            total.gpu_seconds += sighting.gpus * (end - start)
            total.avoidable_core_seconds += sighting.cores * avoidable
            total.avoidable_gpu_seconds += sighting.gpus * avoidable
            for day in range(int(start // _DAY), int(end // _DAY) + 1):
                seconds = min(end, (day + 1) * _DAY) - max(start, day * _DAY)
                _total(self.days, day).core_seconds += sighting.cores * seconds
                _total(self.days, day).gpu_seconds += sighting.gpus * seconds

    def _stretches(self, sightings: Sequence[Sighting]) -> Iterator[tuple[Sighting, float, float]]:
        """The part of the period that each sighting vouches for. No moment is in two."""
        counted_to, goes_on = self.since, False
        for sighting in sightings:
            start = (
                counted_to if goes_on else max(min(sighting.job_ended or sighting.first, sighting.first), counted_to)
            )
            end = min(sighting.last, self.until)
            if end > start:
                yield sighting, start, end
            counted_to, goes_on = max(end, counted_to), not sighting.ended

    def trend(self) -> list[dict[str, Any]]:
        """Every day from the first with a leak to today. A job counts on the day when it was first seen."""
        today = int(self.until // _DAY)
        rows = []
        for day in range(min(self.days, default=today + 1), today + 1):
            fields = self.days.get(day, Total()).encode()
            name = (date(1970, 1, 1) + timedelta(day)).isoformat()
            rows.append({"day": name, **{key: fields[key] for key in ("jobs", "processes", "core_hours", "gpu_hours")}})
        return rows


def _total(totals: dict[Any, Total], key: object) -> Total:
    if key not in totals:
        totals[key] = Total()
    return totals[key]


def leaks(options: LeakOptions, scheduler: Scheduler, fleet: Fleet) -> dict[str, Any]:
    """The leaks of a period, by user, program or node."""
    if options.by not in GROUPINGS:
        raise UsageError(f"leaks cannot be grouped by {options.by!r}; choose one of {', '.join(GROUPINGS)}")
    head = scheduler.head
    since, user = period.start(options.since, head.now()), gather.whose(head, options.user)
    by_leak: dict[tuple[str, str, int, str, str], list[Sighting]] = {}
    machines: dict[str, str] = {}

    def take(found: Iterable[Sequence[Any]]) -> None:
        for sighting in map(Sighting._make, found):
            if sighting.host not in machines:
                machines[sighting.host] = fleet.host(sighting.host).name
            leak = sighting.scheduler, sighting.job, sighting.uid, machines[sighting.host], sighting.program
            by_leak.setdefault(leak, []).append(sighting)

    search = gather.Search(scheduler, fleet, take)
    search.run(lambda: {"operation": "log_leaks", "since": since, "uid": user[0] if user else None}, None)

    tally = Tally(since, head.now())
    users = head.users(*{uid for _, _, uid, _, _ in by_leak})
    while by_leak:
        (_, _, uid, host, program), sightings = by_leak.popitem()
        tally.add({"user": users[uid], "program": program, "node": host}[options.by], sightings)
    result = summarise(tally, options.by)
    return search.conclude(result, _summary(result))


def summarise(tally: Tally, by: str) -> dict[str, Any]:
    """The rows, worst first, with their total, the trend and the fixes."""
    everything = Total()
    for total in tally.groups.values():
        everything.add(total)
    totals = everything.encode()
    rows = [{"name": name, **total.encode()} for name, total in tally.groups.items()]
    rows.sort(key=lambda row: (-row["core_hours"], -row["gpu_hours"], -row["processes"], natural(row["name"])))
    return {
        "by": by,
        "since": timestamp(tally.since),
        "until": timestamp(tally.until),
        "totals": totals,
        "rows": rows,
        "days": tally.trend(),
        "launches": [
            {"launch": key, "jobs": jobs, **LAUNCHES[key]._asdict()} for key, jobs in totals["launches"].items()
        ],
    }


def hours(number: float) -> str:
    """A number of hours for a person, who must be able to tell a little from none."""
    if 0 < number < 0.05:
        return "<0.1"
    return f"{number:,.1f}" if 0 < number < 100 else f"{number:,.0f}"


def _summary(result: Mapping[str, Any]) -> str:
    totals, since = result["totals"], time.strftime("%Y-%m-%d %H:%M", time.localtime(epoch(result["since"])))
    if not totals["jobs"]:
        return f"No leak is logged since {since}. A dry run by hand logs none."
    summary = (
        f"Since {since}, {count(totals['jobs'], 'job')} left {count(totals['processes'], 'process', 'processes')},"
        f" which held {hours(totals['core_hours'])} core-hours and {hours(totals['gpu_hours'])} GPU-hours."
    )
    if totals["avoidable_core_hours"] or totals["avoidable_gpu_hours"]:
        saved = (
            f"{hours(totals['avoidable_core_hours'])} core-hours and {hours(totals['avoidable_gpu_hours'])} GPU-hours"
        )
        summary += f" Ending each when it was first reported would have saved {saved}."
    return summary


def lines(result: Mapping[str, Any]) -> list[str]:
    """The result for a person."""
    header = (result["by"].upper(), "JOBS", "PROCESSES", "NOT ENDED", "CORE-HOURS", "GPU-HOURS", "LAUNCHED BY")
    rows = [
        (
            row["name"],
            row["jobs"],
            row["processes"],
            row["not_ended"],
            hours(row["core_hours"]),
            hours(row["gpu_hours"]),
            ", ".join(f"{launch} ({jobs})" for launch, jobs in row["launches"].items()),
        )
        for row in result["rows"][:MOST_ROWS]
    ]
    listing = table(header, rows, right=header[1:-1]) if rows else []
    if len(result["rows"]) > MOST_ROWS:
        listing.append(f"and {len(result['rows']) - MOST_ROWS} more, which the JSON has")
    fixes = []
    for each in result["launches"]:
        fixes += [f"{each['launch']}: {each['meaning']}", f"    {each['fix']}"]
    return paragraphs([listing, fixes, [*result["notes"], *problem_lines(result["problems"]), result["summary"]]])
