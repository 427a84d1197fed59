# SPDX-License-Identifier: GPL-3.0-or-later
"""Processes that hand over to a child faster than a scan can read them. We watch the newest pid instead."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Collection, Container, Iterator
from typing import Any

from . import details, proc

_WATCH = 0.02
_MOST = 16


def _newest(seconds: float) -> Iterator[proc.Stat]:
    end, last = time.monotonic() + seconds, 0
    while time.monotonic() < end:
        newest = proc.newest_pid()
        # A few before it too: we, or anything else, may have forked since it was born.
        for pid in range(newest, max(last, newest - 4, 0) if last <= newest else newest - 1, -1):
            with contextlib.suppress(OSError):
                if (stat := proc.stat(pid)) and stat.state not in "ZX" and not proc.is_thread(pid):
                    yield stat
        last = newest
        time.sleep(0)


def glimpse(uids: Collection[int] | None, seen: Container[int], with_files: bool) -> list[tuple[Any, Any]]:
    """The stat and details of some that are born in a moment. Reading details may block."""
    found = []
    for stat in _newest(_WATCH):
        # Only an orphan or a surveyed process's child: with an unknown parent, its guards would be unknown too.
        if stat.forked and stat.pid not in seen and stat.ppid in seen and (uids is None or stat.euid in uids):
            fields = details.read(stat, with_files, with_gpus=False)
            if fields and details.Details(*fields).command:
                found.append((tuple(stat), fields))
        if len(found) == _MOST:
            break
    return found
