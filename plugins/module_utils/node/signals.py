# SPDX-License-Identifier: GPL-3.0-or-later
"""Signal, and wait for, exactly the process that was judged: a pid alone may by now be somebody else's."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import time
from collections.abc import Iterable, Iterator

from . import proc


@contextlib.contextmanager
def _pidfd(pid: int) -> Iterator[int | None]:
    """None where there are no pidfds: before Linux 5.3, under some seccomp filters, or if the process is gone."""
    try:
        descriptor = os.pidfd_open(pid)
    except (OSError, AttributeError):
        yield None
        return
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def has_pidfds() -> bool:
    with _pidfd(os.getpid()) as descriptor:
        return descriptor is not None


def send(pid: int, start: int, *numbers: int) -> bool:
    """Whether the process was still there to get the first signal. Raises PermissionError."""
    sent = False
    # The pidfd is opened first and checked second, so it cannot be a later process's.
    with _pidfd(pid) as descriptor, contextlib.suppress(ProcessLookupError):
        for number in numbers:
            if proc.start_time(pid) != start:
                break
            if descriptor is None:
                os.kill(pid, number)
            else:
                signal.pidfd_send_signal(descriptor, number)
            sent = True
    return sent


def wait(processes: Iterable[tuple[int, int]], seconds: float) -> bool:
    """Return True as soon as all of the (pid, start) are gone, or False when the time is up."""
    end = time.monotonic() + seconds
    for pid, start in processes:
        with _pidfd(pid) as descriptor:
            poll = select.poll()
            pause = 0.001
            if descriptor is not None:
                poll.register(descriptor)
            while proc.start_time(pid) == start:
                left = end - time.monotonic()
                if left <= 0:
                    return False
                if poll.poll(1000 * (min(pause, left) if descriptor is None else left)):
                    break
                pause = min(2 * pause, 0.05)
    return True


def interrupt_group(pid: int, start: int, kill: bool) -> None:
    """What a scheduler's delete does, for a `local` job. While the supervisor lives, no other group can have its id."""
    with contextlib.suppress(ProcessLookupError):
        for number in (signal.SIGKILL,) if kill else (signal.SIGTERM, signal.SIGCONT):
            if proc.start_time(pid) == start:
                os.killpg(pid, number)


def send_to_group(group: int, number: int) -> bool:
    """Whether the process group was there. The kernel lets no fork slip past a signal to a whole group."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True
