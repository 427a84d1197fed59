# SPDX-License-Identifier: GPL-3.0-or-later
"""The files of a log on this host: rotated ones, users' own, other hosts', and what a full disk spilled."""

from __future__ import annotations

import glob
import gzip
import json
import os
import stat
import zlib
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from ..errors import JobwardenError
from . import audit, settings, storage

# Every line that we write starts so, and its time follows. So lines compare and sort by time without being parsed.
START = b'{"version": 1, "time": "'
TIME = slice(len(START), len(START) + len("2024-01-01T00:00:00.000Z"))
_BLOCK = 1 << 21
# Users write some of these files, and must not be able to exhaust root's memory with one line.
_LONGEST_LINE = 1 << 16
_MOST_COMPLAINTS = 5  # for each file


class LogFile(NamedTuple):
    path: str
    host: str  # where it was written
    author: int  # a uid. The kernel's word on who owns the file outranks what its lines say.


class Reader:
    """Reads what the caller may see, and notes each file or line that it could not read."""

    def __init__(self, with_share: bool = True) -> None:
        self.with_share = with_share  # if not, a log directory that all hosts share is left to another host
        self.shared_hosts: set[str] = set()
        self.complaints: dict[str, list[str]] = {}

    def files(self, log: str, since: float = 0, with_copies: bool = False) -> Iterator[LogFile]:
        """A log's files that were written to since a time. `with_copies` adds root's copies for the calling user."""
        caller = os.geteuid()
        for path, host, by_root in self._paths(log, with_copies):
            try:
                status = os.lstat(path)
            except OSError as error:
                self.complain(path, str(error.strerror))
                continue
            if caller not in (0, status.st_uid) or status.st_mtime < since:  # anyone can give a file the caller's name
                continue
            if not stat.S_ISREG(status.st_mode) or (caller == 0 and (status.st_uid == 0) != by_root):
                self.complain(path, "it is not a log that its owner wrote")
            else:
                yield LogFile(path, host, 0 if by_root else status.st_uid)

    def _paths(self, log: str, with_copies: bool) -> Iterator[tuple[str, str, bool]]:
        """Each path, with the host that wrote it and whether only root could have put it there."""
        uid, here = os.geteuid(), os.uname().nodename
        patterns = []
        for place, host in self._directories().items():
            patterns.append((os.path.join(place, audit.USERS), f"{log}.{uid or '*'}.*jsonl", host, False))
            if uid == 0:
                patterns.append((place, f"{log}.jsonl*", host, True))
            elif with_copies:
                patterns.append((os.path.join(place, audit.OWNERS), f"{log}.{uid}.*.jsonl", host, True))
        if uid == 0:
            patterns.append((storage.state_directory(audit.SPILL), f"{log}.jsonl", here, True))
        for private in glob.glob(f"{storage.USER_DIRECTORIES}{uid or '*'}"):
            for place in (private, os.path.join(private, audit.SPILL)):
                if not (os.path.islink(private) or os.path.islink(place)):
                    patterns.append((place, f"{log}.jsonl", here, False))
        for place, pattern, host, by_root in patterns:
            yield from ((path, host, by_root) for path in _matching(place, pattern))

    def _directories(self) -> dict[str, str]:
        site = settings.load()
        directory = site["log_dir"].rstrip("/")
        if site["log_shared"] and not self.with_share:
            return {}
        if site["log_managed"] and not os.path.isdir(directory):
            raise JobwardenError(f"the log directory {directory} is missing; is its disk mounted?")
        if not site["log_shared"]:
            return {directory: os.uname().nodename}
        shared = {path: os.path.basename(path) for path in _matching(os.path.dirname(directory), "*")}
        self.shared_hosts.update(shared.values())
        return shared

    def entries(self, file: LogFile) -> Iterator[dict[str, Any]]:
        """Every entry of a file, parsed."""
        for first, _, lines in self._blocks(file):
            yield from self._parsed(file, first, lines)

    def lines(self, file: LogFile, since: float = 0) -> Iterator[list[bytes]]:
        """A file's lines from a time on, in batches, each beginning with START. Parsing them all would take seconds."""
        earliest = START + audit.timestamp(since).encode()
        for first, block, lines in self._blocks(file):
            if not _looks_whole(block, len(lines)):
                lines = self._mended(file, first, lines)
            yield [line for line in lines if line >= earliest] if min(lines, default=earliest) < earliest else lines

    def _mended(self, file: LogFile, first: int, lines: list[bytes]) -> list[bytes]:
        """The entries among these lines, in our own spelling."""
        kept = []
        for entry in self._parsed(file, first, lines):
            if entry.get("version", audit.VERSION) == audit.VERSION:
                kept.append(json.dumps({"version": audit.VERSION, "time": entry["time"], **entry}).encode())
            else:
                self.complain(file.path, f"the entry of {entry['time'][:24]} is of a later version, and was skipped")
        return kept

    def _parsed(self, file: LogFile, first: int, lines: list[bytes]) -> Iterator[dict[str, Any]]:
        for number, line in enumerate(lines, first):
            try:
                entry = json.loads(line)
            except (ValueError, RecursionError):
                entry = None
            if isinstance(entry, dict) and isinstance(entry.get("time"), str):
                yield entry
            elif line.strip():
                self.complain(file.path, f"line {number} is damaged, and was skipped")

    def _blocks(self, file: LogFile) -> Iterator[tuple[int, bytes, list[bytes]]]:
        """Whole lines: the number of the first, all as one text, and each by itself."""
        number = 1
        try:
            with open(os.open(file.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as opened:
                if os.fstat(opened.fileno()).st_uid not in (file.author, os.geteuid()):
                    raise JobwardenError("it was replaced while it was read")
                source = gzip.GzipFile(fileobj=opened) if file.path.endswith(".gz") else opened
                while block := source.read(_BLOCK):
                    rest = source.readline(_LONGEST_LINE if file.author else -1)
                    block += rest
                    lines = block.removesuffix(b"\n").split(b"\n")
                    yield number, block, lines
                    number += len(lines)
                    if file.author and len(rest) == _LONGEST_LINE:
                        raise JobwardenError("a line is too long to be an entry, so the rest was skipped")
        except (OSError, EOFError, zlib.error, JobwardenError) as error:
            self.complain(file.path, str(getattr(error, "strerror", None) or error))

    def complain(self, path: str, complaint: str) -> None:
        """Note what is wrong with a file."""
        so_far = self.complaints.setdefault(path, [])
        if len(so_far) < _MOST_COMPLAINTS:
            so_far.append(complaint)
        elif len(so_far) == _MOST_COMPLAINTS:
            so_far.append("more of it is damaged")

    def complain_of_entry(self, file: LogFile, time: bytes) -> None:
        """Note a line that looked whole, and proved not to be an entry when it was parsed."""
        self.complain(file.path, f"the line of {time.decode()} is damaged, and was skipped")

    def messages(self) -> list[str]:
        """Every complaint, with its file."""
        return [f"{path}: {complaint}" for path, some in self.complaints.items() for complaint in some]

    def reply(self, found: object) -> dict[str, Any]:
        """A host's answer to a search of its logs."""
        return {"found": found, "complaints": self.messages(), "shared_hosts": sorted(self.shared_hosts)}


def epoch(logged: str) -> float:
    """An entry's time in seconds. It raises ValueError for what is no time of ours."""
    if not logged.startswith("2"):
        raise ValueError(logged)
    return datetime.fromisoformat(logged.removesuffix("Z") + "+00:00").timestamp()


def _matching(directory: str, pattern: str) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(directory), pattern)))


def _looks_whole(block: bytes, lines: int) -> bool:
    """Whether each line starts and ends as ours do, and none is two run together or holds what a crash leaves."""
    if not (block.startswith(START) and block.endswith(b"}\n") and block.isascii()) or b"\0" in block:
        return False
    return block.count(b"}\n" + START) == lines - 1 and block.count(START) == lines
