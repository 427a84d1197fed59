# SPDX-License-Identifier: GPL-3.0-or-later
"""Read a log back from all of its files: rotated ones, users' own, other hosts', and what a full disk spilled."""

from __future__ import annotations

import glob
import gzip
import json
import os
import stat
import zlib
from collections.abc import Iterator
from typing import Any

from .errors import JobwardenError
from .node import audit, head_operations, settings, storage

# Users write some of these files, and must not be able to exhaust root's memory with one line.
_LONGEST_LINE = 1 << 16


def read(log: str, author: str | None = None) -> tuple[list[str], list[str]]:
    """The lines that the caller may see, oldest first, and a complaint for each file that was not read whole."""
    lines: list[tuple[str, str]] = []
    complaints = []
    for path, host, is_roots in _files(log):
        try:
            if os.geteuid() in (0, os.lstat(path).st_uid):  # anyone can give a file the caller's name
                for entry in _entries(path, is_roots):
                    if author in (None, entry["author"]):
                        lines.append((entry["time"], json.dumps({**entry, "logged_on": host})))
        except (OSError, EOFError, RecursionError, zlib.error, JobwardenError) as error:
            complaints.append(f"{path}: {getattr(error, 'strerror', None) or error}")
    return [line for _, line in sorted(lines, key=lambda pair: pair[0])], complaints


def _files(log: str) -> Iterator[tuple[str, str, bool]]:
    """Each path, with the host that wrote it and whether only root could have put it there."""
    site, uid, here = settings.load(), os.geteuid(), os.uname().nodename
    directory = site["log_dir"].rstrip("/")
    if site["log_managed"] and not os.path.isdir(directory):
        raise JobwardenError(f"the log directory {directory} is missing; is its disk mounted?")
    directories = {directory: here}
    if site["log_shared"]:
        directories = {path: os.path.basename(path) for path in _matching(os.path.dirname(directory), "*")}
    for place, host in directories.items():
        if uid == 0:
            yield from ((path, host, True) for path in _matching(place, f"{log}.jsonl*"))
        pattern = f"{log}.{uid or '*'}.*jsonl"
        yield from ((path, host, False) for path in _matching(os.path.join(place, audit.USERS), pattern))
    if uid == 0:
        yield from ((path, here, True) for path in _matching(storage.state_directory(audit.SPILL), f"{log}.jsonl"))
    for private in glob.glob(f"{storage.USER_DIRECTORIES}{uid or '*'}"):
        for place in (private, os.path.join(private, audit.SPILL)):
            if not (os.path.islink(private) or os.path.islink(place)):
                yield from ((path, here, False) for path in _matching(place, f"{log}.jsonl"))


def _matching(directory: str, pattern: str) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(directory), pattern)))


def _entries(path: str, is_roots: bool) -> Iterator[dict[str, Any]]:
    """The kernel's word on who owns the file outranks what its lines say about their author."""
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode) or (status.st_uid == 0) != is_roots:
            raise JobwardenError("it is not a log that its owner wrote")
        (author,) = head_operations.users([status.st_uid]).values()
        stamp = {"author": author} if is_roots else {"author": author, "who": author}
        source = gzip.GzipFile(fileobj=file) if path.endswith(".gz") else file
        damaged = 0
        while line := source.readline(-1 if is_roots else _LONGEST_LINE):
            if entry := _parse(line):
                yield {**entry, **stamp}
            elif len(line) == _LONGEST_LINE:
                raise JobwardenError("a line is too long to be an entry, so the rest was skipped")
            else:
                damaged += 1
    if damaged:
        raise JobwardenError(f"lines that are not entries were skipped: {damaged}")


def _parse(line: bytes) -> dict[str, Any] | None:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return entry if isinstance(entry, dict) and isinstance(entry.get("time"), str) else None
