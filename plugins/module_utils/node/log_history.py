# SPDX-License-Identifier: GPL-3.0-or-later
"""Find the newest entries of this host's logs that `jobwarden history` asks for. Only those are parsed and sent."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from .log_files import START, TIME, LogFile, Reader, epoch

Entry = dict[str, Any]

_TEXTS = ("event", "scheduler", "job", "owner", "signal", "command", "path", "why", "reason")
_ACTORS = ("who", "via", "awx_user", "awx_job", "awx_schedule")
_NUMBERS = ("uid", "pid", "start")
_LONGEST_TEXT = 1000
# Newer Pythons read more spellings, and the head may have an older one than this host.
_OUR_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", re.ASCII)


class Wanted(NamedTuple):
    """None means any."""

    user: tuple[int, str] | None  # a uid and its name
    job: str | None
    hosts: Sequence[str] | None  # in lower case

    def has_host(self, host: str) -> bool:
        """Whether the host is wanted, under its full or its short name."""
        return self.hosts is None or host.lower() in self.hosts or host.lower().partition(".")[0] in self.hosts

    def matches(self, entry: Entry) -> bool:
        """A delete names its job's owner, and all else names a uid."""
        if self.user and entry["uid"] != self.user[0] and entry["owner"] != self.user[1]:
            return False
        if self.job and not (is_part_of(entry["job"] or "", self.job) or is_part_of(self.job, entry["job"] or "")):
            return False
        return self.has_host(entry["host"])

    def patterns(self, log: str) -> list[str]:
        """What a line must hold to be worth parsing."""
        patterns = []
        if self.job:
            patterns.append('"job": "' + re.split(r"\W|_", self.job, flags=re.ASCII)[0] + "(?![0-9])")
        if self.user:
            patterns.append(f'"(?:uid": {self.user[0]}[,}}]|owner": {re.escape(json.dumps(self.user[1]))})')
        if self.hosts and log == "audit":
            patterns.append(f'"host": "(?i:{"|".join(map(re.escape, self.hosts))})[".]')
        return patterns


def is_part_of(task: str, job: str) -> bool:
    """15 and 15_1 are parts of job 15, and 151 is not."""
    return bool(job) and task.startswith(job) and not task[len(job) : len(job) + 1].isalnum()


class Newest:
    """The newest entries of each author so far, each once: a signal is logged on its node, and again on the head.

    A user's own entries must not push out root's or another user's.
    """

    def __init__(self, most: int) -> None:
        self.most = most  # 0 for all
        self.entries: dict[tuple[object, ...], Entry] = {}
        self.floor = ""  # the time before which no entry can get in any more

    def add(self, entries: Iterable[Entry]) -> None:
        """Take in more entries, and drop the oldest."""
        for entry in entries:
            deed = (
                (entry["pid"], entry["start"], entry["signal"]) if entry["signal"] else (entry["time"], entry["path"])
            )
            key = (entry["event"], entry["host"], entry["job"], entry["author"], entry["who"], entry["via"], *deed)
            if key not in self.entries or self.entries[key]["time"] < entry["time"]:
                self.entries[key] = entry
        if 0 < self.most <= len(self.entries):
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        kept: Counter[int] = Counter()
        for key, entry in sorted(self.entries.items(), key=lambda item: item[1]["time"], reverse=True):
            kept[entry["author"]] += 1
            if kept[entry["author"]] > self.most or entry["time"] < self.floor:
                del self.entries[key]
            elif entry["author"] == 0 and kept[0] == self.most:
                self.floor = entry["time"]


def answer(name: str, with_share: bool, since: float, wanted: Sequence[Any], most: int) -> dict[str, Any]:
    """`name` is this host's name to the caller."""
    reader, filters, newest = Reader(with_share), Wanted(*wanted), Newest(most)
    names = {os.uname().nodename: name}
    for log in ("audit", "signals"):
        patterns = [re.compile(pattern.encode()) for pattern in filters.patterns(log)]
        for file in reader.files(log, since, with_copies=True):
            if log == "signals" and not filters.has_host(names.get(file.host, file.host)):
                continue
            for lines in reader.lines(file, since):
                for pattern in patterns:
                    lines = list(filter(pattern.search, lines))
                newest.add(_matching(reader, file, lines, filters, names, newest))
    return reader.reply(list(newest.entries.values()))


def _matching(
    reader: Reader, file: LogFile, lines: list[bytes], wanted: Wanted, names: Mapping[str, str], newest: Newest
) -> list[Entry]:
    """Those of the lines that are wanted and can still be among the newest."""
    found = Newest(0)
    floor = START + newest.floor.encode()
    for line in sorted(lines, reverse=True):
        if line < floor or 0 < newest.most <= len(found.entries):
            break
        try:
            entry = _entry(json.loads(line), file)
        except (ValueError, TypeError, OverflowError, RecursionError):
            reader.complain_of_entry(file, line[TIME])
            continue
        entry["host"] = names.get(entry["host"], entry["host"])
        if wanted.matches(entry):
            found.add([entry])
    return list(found.entries.values())


def _entry(logged: Mapping[str, Any], file: LogFile) -> Entry:
    """An entry with every field, each of its proper type: a user can write anything into a file of her own."""
    epoch(logged["time"])
    if not _OUR_TIME.fullmatch(logged["time"]):
        raise ValueError(logged["time"])
    entry: Entry = {"time": logged["time"], "host": str(logged.get("host") or file.host)[:255], "author": file.author}
    for field in (*_TEXTS, *_ACTORS):
        entry[field] = None if logged.get(field) is None else str(logged[field])[:_LONGEST_TEXT]
    for field in _NUMBERS:
        entry[field] = None if logged.get(field) is None else int(logged[field]) % (1 << 64)
    if file.author != 0 and entry["event"] in ("signal", "remove"):  # she can have done that only to her own
        entry.update(uid=file.author, owner=None)
    return entry
