# SPDX-License-Identifier: GPL-3.0-or-later
"""The files of stored surveys. decide/stored_survey.py says what is in them."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import re
import stat
import time
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import JobwardenError
from . import storage

DIRECTORY = "surveys"
OF_EPILOGS = "epilog-surveys"  # on each node
# Job ids come round again, so a record must not outlive its use by much.
KEEP_FINISHED = 3600
KEEP_UNFINISHED = 30 * 86400
_LARGEST = 1 << 28


def store(records: Sequence[Mapping[str, Any]], finish: Sequence[str] = (), place: str = DIRECTORY) -> list[str]:
    """Write records to disk and return their names; and mark those named in `finish`."""
    directory = storage.state_directory(place)
    try:
        storage.make_directory(directory)
    except OSError as error:
        raise JobwardenError(f"{directory} cannot be created: {error.strerror}") from None
    names = [f"{_prefix(record['scheduler'], record['number'])}{os.urandom(6).hex()}.json" for record in records]
    for name, record in zip(names, records):
        storage.write_atomically(os.path.join(directory, name), json.dumps(record, allow_nan=False))
    for name in finish:
        with contextlib.suppress(FileNotFoundError):  # another cleanup finished it
            path = os.path.join(directory, os.path.basename(name))
            os.utime(path)
            os.rename(path, path.removesuffix(".json") + ".finished")
    for entry in os.scandir(directory):
        with contextlib.suppress(OSError):
            if _has_expired(entry.name, entry.stat()):
                os.unlink(entry.path)
    return names


def recall(scheduler: str, numbers: Sequence[str] | None, place: str = DIRECTORY) -> list[tuple[str, int, bool, str]]:
    """The path, author, whether it is the caller's, and text of each record of these jobs, or of all jobs."""
    prefixes = tuple(_prefix(scheduler, number) for number in numbers) if numbers is not None else (f"{scheduler}~",)
    own = storage.state_directory(place)
    others = glob.glob(f"{storage.USER_DIRECTORIES}*/{place}") if os.geteuid() == 0 else []
    found = []
    for directory in (own, *others):
        with contextlib.suppress(OSError):
            for name in sorted(name for name in os.listdir(directory) if name.startswith(prefixes)):
                path = os.path.join(directory, name)
                if opened := _read(path):
                    author, text = opened
                    is_own = directory == own and author == os.geteuid()
                    # A user can link to root's files, but must not be believed as root.
                    if is_own or author != 0:
                        found.append((path, author, is_own, text))
    return found


def _read(path: str) -> tuple[int, str] | None:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), errors="replace") as file:
            status = os.fstat(file.fileno())
            usable = stat.S_ISREG(status.st_mode) and status.st_size < _LARGEST and not _has_expired(path, status)
            return (status.st_uid, file.read(_LARGEST)) if usable else None
    except OSError:
        return None


def _has_expired(name: str, status: os.stat_result) -> bool:
    return time.time() - status.st_mtime > (KEEP_FINISHED if name.endswith(".finished") else KEEP_UNFINISHED)


def _prefix(scheduler: str, number: str) -> str:
    return f"{scheduler}~{re.sub(r'[^A-Za-z0-9.-]', '_', number)[:100]}~"
