# SPDX-License-Identifier: GPL-3.0-or-later
"""Work that may block for ever, done in a child that can be left behind.

Reading `environ` or `cmdline` takes a lock that a process stuck on a dead file server may hold. A thread would not
do: a process cannot exit, nor its ssh session end, while one of its threads is stuck in the kernel.
"""

from __future__ import annotations

import contextlib
import itertools
import marshal
import os
import select
import signal
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from ..errors import JobwardenError
from . import proc

Item = TypeVar("Item")

BLOCKED = "blocked"
PATIENCE = 1.0
# When one read has hung, the ranks beside it usually hang too, and a second for each would outlast the deadline.
SHORT_PATIENCE = 0.05


def each(items: Sequence[Item], work: Callable[[Item], Any]) -> Iterator[tuple[Item, Any]]:
    """Pair each item with its work's result, which must be plain data, or with BLOCKED."""
    done, patience = 0, PATIENCE
    while done < len(items):
        for result in _results(items[done:], work, patience):
            yield items[done], result
            done += 1
        if done < len(items):
            yield items[done], BLOCKED
            done += 1
            patience = SHORT_PATIENCE


def side_by_side(items: Sequence[Item], work: Callable[[Item], Any]) -> Iterator[tuple[Item, Any]]:
    """As `each`, by two readers. Most of the time goes in the kernel, and a host has more than one core."""
    for pair in itertools.zip_longest(each(items[::2], work), each(items[1::2], work)):
        yield from filter(None, pair)


def _results(items: Sequence[Item], work: Callable[[Item], Any], patience: float) -> Iterator[Any]:
    """Stops early at the first item that blocks."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        _serve(items, work, writer)
    os.close(writer)
    poll = select.poll()
    poll.register(reader)
    pending, left, stuck = b"", len(items), False
    try:
        while left:
            if not poll.poll(patience * 1000):
                stuck = _is_waiting(child) and not poll.poll(0)
                if stuck:
                    return
                continue
            data = os.read(reader, 1 << 20)
            if not data:
                raise JobwardenError("the helper that reads /proc ended early")
            pending, at = pending + data, 0
            while (end := at + 4 + int.from_bytes(pending[at : at + 4], "big")) <= len(pending):
                yield marshal.loads(pending[at + 4 : end])
                at, left = end, left - 1
            pending = pending[at:]
    finally:
        os.close(reader)
        with contextlib.suppress(OSError):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, os.WNOHANG if stuck else 0)


def _serve(items: Sequence[Item], work: Callable[[Item], Any], writer: int) -> None:
    try:
        os.dup2(writer, 3)  # and hold nothing else open, or ssh would wait for us
        os.closerange(0, 3)
        os.closerange(4, max(map(int, os.listdir("/proc/self/fd"))) + 1)
        for item in items:
            data = marshal.dumps(work(item))
            data = len(data).to_bytes(4, "big") + data
            while data:
                data = data[os.write(3, data) :]
    finally:
        os._exit(0)


def _is_waiting(pid: int) -> bool:
    """A child that is merely short of CPU is not stuck."""
    return proc.read(f"/proc/{pid}/stat").rpartition(b") ")[2][:1] != b"R"
