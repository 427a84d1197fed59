# SPDX-License-Identifier: GPL-3.0-or-later
"""Find the leaks in this host's logs for `jobwarden leaks`. One that many sweeps saw unchanged is sent once."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .log_files import TIME, LogFile, Reader, epoch

# In an entry of the log `leaks`, all between the time and this field is the same while the leak does not change.
_CHANGING = b', "cores": '
# Version 0.1.0 kept no such log. Its TERM signals say who leaked what and where, but not for how long.
_OLD_TERM = re.compile(
    rb'"scheduler": "([^"]*)", "job": "([^"]*)", "signal": "TERM", "pid": (\d+), "start": (\d+), "uid": (\d+), '
    rb'"command": "(?:[^ "\\]*/)?([^ "\\]*)(?:.*, "host": "([^"]*)")?'
)
_SINCE_0_2_0 = b'"via": "'


class Sighting(NamedTuple):
    """One program of one job on one host, over a time in which it was seen not to change."""

    scheduler: str
    job: str
    uid: int
    host: str
    program: str
    launch: str  # a key of logs.launches.LAUNCHES
    processes: int
    cores: float
    gpus: int
    job_ended: float | None
    first: float
    last: float
    ended: bool


def answer(name: str, with_share: bool, since: float, uid: int | None) -> dict[str, Any]:
    """`name` is this host's name to the caller."""
    reader, here = Reader(with_share), os.uname().nodename
    found: list[Sighting] = []
    for file in reader.files("leaks", since, with_copies=True):
        found += _sightings(reader, file, since, uid)
    for log in ("audit", "signals"):
        for file in reader.files(log, since):
            found += _old_sightings(reader, file, since)
    wanted = (each for each in found if uid in (None, each.uid))
    return reader.reply([each._replace(host=name) if each.host == here != name else each for each in wanted])


def _sightings(reader: Reader, file: LogFile, since: float, uid: int | None) -> Iterator[Sighting]:
    firsts: dict[bytes, bytes] = {}
    lasts: dict[bytes, tuple[bytes, bytes]] = {}
    for lines in reader.lines(file, since):
        if uid is not None:
            lines = list(filter(re.compile(b'"uid": %d,' % uid).search, lines))
        for line in lines:
            cut = line.rfind(_CHANGING)
            leak, when = line[TIME.stop : cut], line[TIME]
            firsts.setdefault(leak, when)
            lasts[leak] = when, line[cut:]
    while lasts:
        leak, (last, rest) = lasts.popitem()
        first = firsts.pop(leak)
        try:
            yield _sighting(json.loads((b'{"time": "' + last + leak + rest).decode()), first.decode(), file.author)
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            reader.complain_of_entry(file, last)


def _sighting(entry: dict[str, Any], first: str, author: int) -> Sighting:
    """A user can write anything into a file of her own, but only about herself."""
    cores, gpus, processes = float(entry["cores"]), int(entry["gpus"]), int(entry["processes"])
    job_ended = None if entry["job_ended"] is None else float(entry["job_ended"])
    if not (0 <= cores < 1e6 and 0 <= gpus < 1e6 and 0 < processes < 1e7 and math.isfinite(job_ended or 0)):
        raise ValueError(entry)
    return Sighting(
        scheduler=str(entry["scheduler"]),
        job=str(entry["job"]),
        uid=author or int(entry["uid"]),
        host=str(entry["host"]),
        program=str(entry["program"]),
        launch=str(entry["launch"]),
        processes=processes,
        cores=cores,
        gpus=gpus,
        job_ended=job_ended,
        first=epoch(first),
        last=epoch(entry["time"]),
        ended=bool(entry["ended"]),
    )


def _old_sightings(reader: Reader, file: LogFile, since: float) -> Iterator[Sighting]:
    times: dict[tuple[bytes, ...], bytes] = {}
    counts: dict[tuple[bytes, ...], int] = {}
    seen = set()  # a process that would not die was signalled by every sweep
    for lines in reader.lines(file, since):
        for line in lines:
            if b'"TERM"' not in line or _SINCE_0_2_0 in line or not (match := _OLD_TERM.search(line)):
                continue
            scheduler, job, pid, start, uid, program, host = match.groups(file.host.encode())
            if scheduler != b"stray" and (process := hash((host, pid, start))) not in seen:
                seen.add(process)
                leak: tuple[bytes, ...] = scheduler, job, uid, host, program
                times[leak], counts[leak] = line[TIME], counts.get(leak, 0) + 1
    while counts:
        leak, processes = counts.popitem()
        logged = times.pop(leak)
        try:
            yield _old_sighting(leak, processes, epoch(logged.decode()), file.author)
        except ValueError:
            reader.complain_of_entry(file, logged)


def _old_sighting(leak: tuple[bytes, ...], processes: int, when: float, author: int) -> Sighting:
    scheduler, job, uid, host, program = map(bytes.decode, leak)
    owner = author or int(uid)
    return Sighting(scheduler, job, owner, host, program, "unrecorded", processes, 0, 0, None, when, when, True)
