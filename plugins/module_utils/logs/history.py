# SPDX-License-Identifier: GPL-3.0-or-later
"""Who ended what, when and why: the logs of the head and the nodes as one table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import UsageError
from ..hostlist import short
from ..hosts.fleet import Fleet
from ..leftovers.report import paragraphs, problem_lines
from ..module_front import job_ids
from ..node.log_files import epoch
from ..node.log_history import Entry, Newest, Wanted
from ..schedulers.base import Scheduler
from ..text import count, shorten, table
from . import gather, period

LAST = 200
_COMMAND_WIDTH = 40
_UNATTENDED = {"timer": "the timer", "epilog": "the epilog", "event rule": "an event rule"}
_DEEDS = {"force": "forced delete", "refusal": "delete refused", "interrupt": "interrupted"}
_AS_LOGGED = ("time", "host", "event", "scheduler", "job", "pid", "command", "path", "signal", "why", "reason")


class HistoryOptions(NamedTuple):
    """None means any."""

    user: str | None = None
    job: str | None = None
    hosts: Sequence[str] | None = None
    since: str | None = None
    last: int = LAST  # 0 for all


def history(options: HistoryOptions, scheduler: Scheduler, fleet: Fleet) -> dict[str, Any]:
    """The newest entries that match, oldest first."""
    if options.last < 0:
        raise UsageError(f"last is {options.last}; give a number of entries, or 0 for all")
    head = scheduler.head
    since = 0 if options.since is None else period.start(options.since, head.now())
    # One more than is shown tells whether any were left out.
    newest = Newest(options.last + 1 if options.last else 0)

    def take(entries: list[Entry]) -> None:
        newest.add({**entry, "host": fleet.host(entry["host"]).name} for entry in entries)

    def request() -> dict[str, object]:
        earliest = max(since, epoch(newest.floor)) if newest.floor else since
        return {"operation": "log_history", "since": earliest, "wanted": wanted, "most": newest.most}

    search = gather.Search(scheduler, fleet, take)
    wanted = Wanted(gather.whose(head, options.user), _job(options.job), _spellings(options.hosts, fleet))
    search.run(request, options.hosts)

    found = sorted(newest.entries.values(), key=lambda entry: (entry["time"], entry["host"], entry["pid"] or 0))
    shown = found[-options.last :]
    if head.facts.uid == 0:
        shown = _fair_shares(found, options.last or len(found))
    users = head.users(*{uid for entry in shown for uid in (entry["uid"], entry["author"]) if uid is not None})
    summary = f"{count(len(shown), 'entry', 'entries')}." if shown else "No entry matches."
    if len(found) > len(shown):
        summary = f"These are the last {len(shown)} entries. Narrow the search, or raise `last`, to see older ones."
    kept = set(map(id, shown))
    for author in sorted({entry["author"] for entry in found[-options.last :] if id(entry) not in kept}):
        name = head.users(author)[author]
        search.notes.append(f"Some newer entries from {name}'s own log were left out, to leave room for others'.")
    result = {"entries": [_row(entry, users) for entry in shown], "more": len(found) > len(shown)}
    return search.conclude(result, summary)


def _fair_shares(found: Sequence[Entry], last: int) -> list[Entry]:
    """The last entries. A user can fill her own log, so past a quarter she gets only room that nobody else needs."""
    share = max(last // 4, 1)
    counts: Counter[int] = Counter()
    within, beyond = [], []
    for index in reversed(range(len(found))):
        author = found[index]["author"]
        counts[author] += 1
        if author == 0 or counts[author] <= share:
            within.append(index)
        else:
            beyond.append(index)
    return [found[index] for index in sorted([*within, *beyond][:last])]


def _job(text: str | None) -> str | None:
    if text is not None and len(job_ids(text)) != 1:
        raise UsageError(f"the job is {text!r}; give one id")
    return text and job_ids(text)[0].removesuffix("[]")


def _spellings(hosts: Sequence[str] | None, fleet: Fleet) -> list[str] | None:
    """Every name under which these hosts may have been logged."""
    if hosts is None:
        return None
    if not hosts:
        raise UsageError("the list of hosts is empty")
    names = {name.lower() for host in hosts for name in (host, fleet.host(host).name, *fleet.host(host).spellings)}
    return sorted(names | {short(name) for name in names if not short(name).isdigit()})


def _row(entry: Entry, users: Mapping[int, str]) -> dict[str, Any]:
    row = {field: entry[field] for field in _AS_LOGGED}
    row["user"] = entry["owner"] or users.get(entry["uid"])
    # Only root's files are believed about who wrote them.
    row["who"] = (entry["who"] or "root") if entry["author"] == 0 else users[entry["author"]]
    row.update({field: entry[field] for field in ("via", "awx_user", "awx_job", "awx_schedule")})
    if row["who"].endswith(" (epilog)"):  # as version 0.1.0 said it
        row.update(who=row["who"].removesuffix(" (epilog)"), via="epilog")
    row["by"] = actor(row)
    if entry["author"] != 0 and row["by"] != row["who"]:
        row["by"] += f", run by {row['who']}"
    return row


def actor(row: Mapping[str, Any]) -> str:
    """Who or what did it, in words."""
    if row["awx_job"]:
        starter = f"schedule {row['awx_schedule']}" if row["awx_schedule"] else row["awx_user"]
        return f"AWX job {row['awx_job']}" + (f" ({starter})" if starter else "")
    return _UNATTENDED.get(row["via"]) or str(row["who"])


def lines(result: Mapping[str, Any]) -> list[str]:
    """The result for a person."""
    # A site that has or had two schedulers has two jobs with one id.
    has_two = len({row["scheduler"] for row in result["entries"]} - {None, "launch", "stray"}) > 1
    rows = [
        (
            period.local(epoch(row["time"])),
            row["host"],
            f"{row['job']} ({row['scheduler']})" if has_two and row["job"] else row["job"] or "-",
            row["user"] or "-",
            row["pid"] or "-",
            shorten(row["command"] or row["path"] or "-", _COMMAND_WIDTH),
            row["signal"] or _DEEDS.get(row["event"]) or row["event"] or "-",
            row["by"],
            "; reason: ".join(filter(None, (row["why"], row["reason"]))),
        )
        for row in result["entries"]
    ]
    header = ("WHEN", "HOST", "JOB", "USER", "PID", "COMMAND", "WHAT", "BY", "WHY")
    closing = [*result["notes"], *problem_lines(result["problems"]), result["summary"]]
    return paragraphs([table(header, rows, right=("PID",)) if rows else [], closing])
