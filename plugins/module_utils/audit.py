# SPDX-License-Identifier: GPL-3.0-or-later
"""Logs of what was done, as versioned JSON lines."""

from __future__ import annotations

import fcntl
import json
import os
import time
from collections.abc import Iterable, Mapping

from . import storage
from .errors import JobwardenError

VERSION = 1


def timestamp(when: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(when)) + f".{int(when % 1 * 1000):03}Z"


def append(log: str, entries: Iterable[Mapping[str, object]]) -> None:
    """Add entries to the named log on this host. An entry without a `time` gets the present one."""
    now = timestamp(time.time())
    lines = "".join(json.dumps({"version": VERSION, "time": now, **entry}) + "\n" for entry in entries).encode()
    if not lines:
        return
    directory = storage.log_directory()
    path = os.path.join(directory, f"{log}.jsonl")
    try:
        storage.make_directory(directory)
        with open(os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, 0o600), "ab") as file:
            fcntl.lockf(file, fcntl.LOCK_EX)
            size = os.fstat(file.fileno()).st_size
            # A full disk may have left half a line, which must not spoil the next one.
            torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
            file.write(b"\n" + lines if torn else lines)
    except OSError as error:
        raise JobwardenError(f"the log {path} cannot be written: {error.strerror}") from None
