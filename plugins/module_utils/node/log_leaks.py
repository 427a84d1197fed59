# SPDX-License-Identifier: GPL-3.0-or-later
"""Find the leaks in this host's logs for `jobwarden leaks`.

A month can have a million, so they are sent as packed rows. One that many sweeps saw unchanged takes one row.
"""

from __future__ import annotations

import base64
import functools
import hashlib
import json
import math
import os
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .log_files import TIME, LogFile, Reader, epoch

# A sighting: one program of one job on one host, over a time in which it was seen not to change. It has a digest of the
# job, the numbers of its host and its Kind, when it was last and first seen, when it began, and its cores.
ROW = struct.Struct("<QIIdddf")
# All of a job's rows are in the same part, on every host. So the parts can be added up one at a time.
PARTS = 64
_MOST_PENDING = 20_000  # leaks that are kept as text, in case they are seen again
_BAD_ENTRY = (ValueError, TypeError, KeyError, OverflowError, RecursionError)

# In an entry of the log `leaks`, all between the time and this field is the same while the leak does not change.
_CHANGING = b', "cores": '
# Version 0.1.0 kept no such log. Its TERM signals say who leaked what and where, but not for how long.
_OLD_TERM = re.compile(
    rb'"scheduler": "([^"]*)", "job": "([^"]*)", "signal": "TERM", "pid": (\d+), "start": (\d+), "uid": (\d+), '
    rb'"command": "(?:[^ "\\]*/)?([^ "\\]*)(?:.*, "host": "([^"]*)")?'
)
_SINCE_0_2_0 = b'"via": "'


class Kind(NamedTuple):
    """What many sightings have in common."""

    uid: int
    program: str
    launch: str  # a key of LAUNCHES
    processes: int
    gpus: int
    ended: bool
    knows_end: bool  # it began when its job ended. If not, its row has the birth of its oldest process.


class Table:
    """The sightings of one host's logs, of one user or of all."""

    def __init__(self, uid: int | None) -> None:
        self.uid = uid
        self.parts = [bytearray() for _ in range(PARTS)]
        self.hosts: dict[str, int] = {}
        self.kinds: list[Kind] = []
        self._numbers: dict[tuple[Any, ...], int] = {}  # of each kind, as it was logged

    def add(self, entry: Mapping[str, Any], first: float, last: float, author: int) -> None:
        """A user can write anything into a file of her own, but only about herself."""
        uid, job_ended, cores = author or entry["uid"], entry["job_ended"], entry["cores"]
        if self.uid is not None and uid != self.uid:
            return
        began = job_ended or (last - entry["age"] if "age" in entry else first)
        if not (0 <= cores < 1e6 and math.isfinite(began)):
            raise ValueError(entry)
        knows_end = bool(job_ended)
        kind = uid, entry["program"], entry["launch"], entry["processes"], entry["gpus"], entry["ended"], knows_end
        if kind not in self._numbers:
            self.kinds.append(_checked(Kind(*kind)))
            self._numbers[kind] = len(self._numbers)
        host = self.hosts.setdefault(str(entry["host"]), len(self.hosts))
        job = _digest(entry["scheduler"], entry["job"])
        self.parts[job % PARTS] += ROW.pack(job, host, self._numbers[kind], last, first, began, cores)

    def encode(self, names: Mapping[str, str]) -> dict[str, Any]:
        """For `rows`. It empties the table, so that the rows are never held twice."""
        parts = []
        for part in self.parts:
            parts.append(base64.b64encode(part).decode())
            part.clear()
        return {"hosts": [names.get(host, host) for host in self.hosts], "kinds": self.kinds, "parts": parts}


def rows(part: str) -> Iterator[tuple[Any, ...]]:
    """The rows of one part of an encoded table."""
    return ROW.iter_unpack(base64.b64decode(part))


def _checked(kind: Kind) -> Kind:
    processes, gpus = int(kind.processes), int(kind.gpus)
    if not (0 < processes < 1e7 and 0 <= gpus < 1e6):
        raise ValueError(kind)
    return Kind(int(kind.uid), str(kind.program), str(kind.launch), processes, gpus, bool(kind.ended), kind.knows_end)


@functools.lru_cache(1024)
def _digest(scheduler: str, job: str) -> int:
    """Jobs are only counted, and 64 bits tell millions apart."""
    return int.from_bytes(hashlib.blake2b(ascii((scheduler, job)).encode(), digest_size=8).digest(), "little")


@functools.lru_cache(1024)
def _seconds(logged: bytes) -> float:
    return epoch(logged.decode())


def answer(name: str, with_share: bool, since: float, uid: int | None) -> dict[str, Any]:
    """`name` is this host's name to the caller."""
    reader, table = Reader(with_share), Table(uid)
    for file in reader.files("leaks", since, with_copies=True):
        _read_leaks(reader, file, since, table)
    for log in ("audit", "signals"):
        for file in reader.files(log, since):
            _read_old_signals(reader, file, since, table)
    return reader.reply(table.encode({os.uname().nodename: name}))


def _read_leaks(reader: Reader, file: LogFile, since: float, table: Table) -> None:
    for firsts, lasts in _unchanged_leaks(reader, file, since, table.uid):
        for first, last, entry in zip(firsts, lasts, _parsed(lasts)):
            try:
                table.add(entry, _seconds(first[TIME]), _seconds(last[TIME]), file.author)
            except _BAD_ENTRY:
                reader.complain_of_entry(file, last[TIME])


def _unchanged_leaks(
    reader: Reader, file: LogFile, since: float, uid: int | None
) -> Iterator[tuple[list[bytes], list[bytes]]]:
    """In batches, the first and the last line of each."""
    firsts: dict[bytes, bytes] = {}
    lasts: dict[bytes, bytes] = {}
    start = TIME.stop
    for lines in reader.lines(file, since):
        if uid is not None:
            lines = list(filter(re.compile(b'"uid": %d,' % uid).search, lines))
        for line in lines:
            leak = line[start : line.rfind(_CHANGING)]
            firsts.setdefault(leak, line)
            lasts[leak] = line
        if len(lasts) > _MOST_PENDING:
            yield list(firsts.values()), list(lasts.values())
            firsts, lasts = {}, {}
    yield list(firsts.values()), list(lasts.values())


def _parsed(lines: Sequence[bytes], at_once: int = 256) -> Iterator[Any]:
    """Each line's entry, or None. Many at once take half as long."""
    for start in range(0, len(lines), at_once):
        some = lines[start : start + at_once]
        try:
            entries = json.loads(b"[%b]" % b",".join(some))
        except (ValueError, RecursionError):
            entries = []
        if len(entries) == len(some):
            yield from entries
        else:
            yield from _parsed(some, 1) if at_once > 1 else [None]


def _read_old_signals(reader: Reader, file: LogFile, since: float, table: Table) -> None:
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
    for leak, processes in counts.items():
        try:
            when = _seconds(times[leak])
            table.add(_old_entry(leak, processes), when, when, file.author)
        except ValueError:
            reader.complain_of_entry(file, times[leak])


def _old_entry(leak: tuple[bytes, ...], processes: int) -> dict[str, Any]:
    scheduler, job, uid, host, program = map(bytes.decode, leak)
    names = {"scheduler": scheduler, "job": job, "uid": int(uid), "host": host, "program": program}
    held = {"processes": processes, "cores": 0, "gpus": 0, "job_ended": None, "ended": True}
    return {**names, "launch": "unrecorded", **held}
