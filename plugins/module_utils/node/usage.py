# SPDX-License-Identifier: GPL-3.0-or-later
"""What processes are doing now. CPU time since a process started would hide one that has only just stopped working."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence

from ..decide.snapshot import Identity
from . import proc


def answer(processes: Sequence[Identity], sample: float) -> list[tuple[int, float | None, str]]:
    """The handler's `usage` operation: the pid, CPU percentage and wait channel of each process that is still alive."""
    shares = dict(cpu_shares([pid for pid, _ in processes], sample))
    return [(pid, shares.get(pid), proc.wait_channel(pid)) for pid, start in processes if proc.start_time(pid) == start]


def cpu_shares(pids: Sequence[int], seconds: float) -> list[tuple[int, float]]:
    """Each process's percentage of one CPU, measured over that time."""
    if not pids or not seconds:
        return []
    start, before = time.monotonic(), _cpu(pids)
    time.sleep(seconds)
    elapsed, after = time.monotonic() - start, _cpu(pids)
    return [(pid, round(100 * (after[pid] - before[pid]) / proc.TICKS / elapsed, 1)) for pid in before.keys() & after]


def _cpu(pids: Iterable[int]) -> dict[int, int]:
    ticks = {}
    for pid in pids:
        try:
            if stat := proc.stat(pid):
                ticks[pid] = stat.cpu
        except OSError:
            continue
    return ticks
