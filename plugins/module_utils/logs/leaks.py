# SPDX-License-Identifier: GPL-3.0-or-later
"""Who leaks, how much that holds, and what would stop it: sums over the leaks that the logs record."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, timedelta
from typing import Any, NamedTuple

from ..errors import UsageError
from ..hostlist import natural
from ..hosts.fleet import Fleet
from ..leftovers.launch_kinds import LAUNCHES
from ..leftovers.report import paragraphs, problem_lines
from ..node import log_leaks
from ..node.audit import timestamp
from ..node.log_files import epoch
from ..node.log_leaks import Kind
from ..schedulers.base import Scheduler
from ..text import count, table
from . import gather, period

SINCE = "30d"
GROUPINGS = ("user", "program", "node")
MOST_ROWS = 40  # for a person; the JSON has them all
_DAY = 86400
_HELD = ("core", "gpu", "avoidable_core", "avoidable_gpu", "unknown_core", "unknown_gpu")


class LeakOptions(NamedTuple):
    by: str = "user"  # one of GROUPINGS
    since: str = SINCE
    user: str | None = None


class Total:
    """What some leaks add up to."""

    def __init__(self) -> None:
        self.jobs = self.processes = self.not_ended = 0
        self.launches: Counter[str] = Counter()  # the jobs again, by how they were launched
        self.core_seconds = self.gpu_seconds = 0.0
        self.avoidable_core_seconds = self.avoidable_gpu_seconds = 0.0
        self.unknown_core_seconds = self.unknown_gpu_seconds = 0.0

    def encode(self) -> dict[str, Any]:
        """The fields of a row. The commonest way of launching is first."""
        return {
            "jobs": self.jobs,
            "processes": self.processes,
            "not_ended": self.not_ended,
            **{f"{name}_hours": round(getattr(self, f"{name}_seconds") / 3600, 4) for name in _HELD},
            "launches": dict(sorted(self.launches.items(), key=lambda item: (-item[1], item[0]))),
        }


# When it was last and first seen, when it began, its cores, and its kind.
Sighting = tuple[float, float, float, float, Kind]
# The sightings of each leak, by its job, uid, host and program.
Leaks = Mapping[tuple[int, int, str, str], list[Sighting]]


class Tally:
    """The totals of a period, by group and by day (UTC)."""

    def __init__(self, since: float, until: float) -> None:
        self.since, self.until = since, until
        self.groups: dict[str, Total] = defaultdict(Total)
        self.days: dict[int, Total] = defaultdict(Total)
        self._jobs = 0
        self._launches: Counter[str] = Counter()

    def add(self, found: Leaks, group_of: Callable[[int, str, str], str]) -> None:
        """Count each leak once. All leaks of a job must come in the same call."""
        in_groups, on_days = set(), set()
        for (job, uid, host, program), sightings in found.items():
            newest = oldest = sightings[0]
            processes = newest[-1].processes
            if len(sightings) > 1:
                sightings.sort(key=lambda each: (each[0], each[-1].ended))
                newest, oldest = sightings[-1], sightings[0]
                processes = max(each[-1].processes for each in sightings)
            kind, total = newest[-1], self.groups[group_of(uid, host, program)]
            day = self.days[int(min(oldest[1], self.until) // _DAY)]
            in_groups.add((total, job, kind.launch))
            on_days.add((day, job))
            total.processes += processes
            day.processes += processes
            if not kind.ended:
                total.not_ended += kind.processes
            self._add_hours(total, sightings)
        self._count_jobs(in_groups, on_days)

    def _count_jobs(self, in_groups: set[tuple[Total, int, str]], on_days: set[tuple[Total, int]]) -> None:
        for total, _, launch in in_groups:
            total.launches[launch] += 1
        for total, _ in on_days.union((total, job) for total, job, _ in in_groups):
            total.jobs += 1
        launched = {(job, launch) for _, job, launch in in_groups}
        self._launches.update(launch for _, launch in launched)
        self._jobs += len({job for job, _ in launched})

    def _add_hours(self, total: Total, sightings: Sequence[Sighting]) -> None:
        """Each sighting vouches for a part of the period. No moment is in two."""
        counted_to, goes_on, first_reported = self.since, False, self.until
        for last, first, began, cores, kind in sightings:
            start = counted_to
            if not goes_on:
                earliest = max(min(began, first), counted_to)
                start = earliest if kind.knows_end else max(first, counted_to)
                total.unknown_core_seconds += cores * (start - earliest)
                total.unknown_gpu_seconds += kind.gpus * (start - earliest)
            goes_on, end = not kind.ended, min(last, self.until)
            if goes_on and first < first_reported:
                first_reported = first
            if end > start:
                self._hold(total, start, end, max(start, first_reported), cores, kind.gpus)
            counted_to = max(end, counted_to)

    def _hold(self, total: Total, start: float, end: float, avoidable_from: float, cores: float, gpus: int) -> None:
        total.core_seconds += cores * (end - start)
        total.gpu_seconds += gpus * (end - start)
        if avoidable_from < end:
            total.avoidable_core_seconds += cores * (end - avoidable_from)
            total.avoidable_gpu_seconds += gpus * (end - avoidable_from)
        for day in range(int(start // _DAY), int(end // _DAY) + 1):
            seconds = min(end, (day + 1) * _DAY) - max(start, day * _DAY)
            self.days[day].core_seconds += cores * seconds
            self.days[day].gpu_seconds += gpus * seconds

    def everything(self) -> Total:
        """All groups together. A job may be in several."""
        whole = Total()
        whole.jobs, whole.launches = self._jobs, self._launches
        for name in ("processes", "not_ended", *(f"{held}_seconds" for held in _HELD)):
            setattr(whole, name, sum(getattr(total, name) for total in self.groups.values()))
        return whole

    def trend(self) -> list[dict[str, Any]]:
        """Every day from the first with a leak to today. A job counts on the day when it was first seen."""
        today = int(self.until // _DAY)
        rows = []
        for day in range(min(self.days, default=today + 1), today + 1):
            fields = self.days.get(day, Total()).encode()
            name = (date(1970, 1, 1) + timedelta(day)).isoformat()
            rows.append({"day": name, **{key: fields[key] for key in ("jobs", "processes", "core_hours", "gpu_hours")}})
        return rows


class _Reply(NamedTuple):
    """One host's table."""

    hosts: Sequence[str]
    kinds: Sequence[Kind]
    parts: Sequence[str]


def _leaks_of_part(replies: Iterable[_Reply], part: int) -> Leaks:
    found = defaultdict(list)
    for hosts, kinds, parts in replies:
        for job, host, number, last, first, began, cores in log_leaks.rows(parts[part]):
            kind = kinds[number]
            found[job, kind.uid, hosts[host], kind.program].append((last, first, began, cores, kind))
    return found


def _known_launch(kind: Kind) -> Kind:
    return kind if kind.launch in LAUNCHES else kind._replace(launch="other")


def leaks(options: LeakOptions, scheduler: Scheduler, fleet: Fleet) -> dict[str, Any]:
    """The leaks of a period, by user, program or node."""
    if options.by not in GROUPINGS:
        raise UsageError(f"leaks cannot be grouped by {options.by!r}; choose one of {', '.join(GROUPINGS)}")
    head = scheduler.head
    since, user = period.start(options.since, head.now()), gather.whose(head, options.user)
    replies: list[_Reply] = []

    def take(found: Mapping[str, Any]) -> None:
        kinds = [_known_launch(Kind(*each)) for each in found["kinds"]]
        replies.append(_Reply([fleet.host(host).name for host in found["hosts"]], kinds, found["parts"]))

    search = gather.Search(scheduler, fleet, take)
    search.run(lambda: {"operation": "log_leaks", "since": since, "uid": user[0] if user else None}, None)

    tally = Tally(since, head.now())
    users = head.users(*{kind.uid for reply in replies for kind in reply.kinds})
    groupings: dict[str, Callable[[int, str, str], str]] = {
        "user": lambda uid, host, program: users[uid],
        "program": lambda uid, host, program: program,
        "node": lambda uid, host, program: host,
    }
    for part in range(log_leaks.PARTS):
        tally.add(_leaks_of_part(replies, part), groupings[options.by])
    result = summarise(tally, options.by)
    return search.conclude(result, _summary(result))


def summarise(tally: Tally, by: str) -> dict[str, Any]:
    """The rows, worst first, with their total, the trend and the fixes."""
    totals = tally.everything().encode()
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
    if unknown := _both_hours(totals, "unknown"):
        summary += f" Some jobs' ends are not known, so they may have held up to {unknown} more."
    if saved := _both_hours(totals, "avoidable"):
        summary += f" Ending each when it was first reported would have saved {saved}."
    return summary


def _both_hours(totals: Mapping[str, float], which: str) -> str:
    cores, gpus = totals[f"{which}_core_hours"], totals[f"{which}_gpu_hours"]
    return f"{hours(cores)} core-hours and {hours(gpus)} GPU-hours" if cores or gpus else ""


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
