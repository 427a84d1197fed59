# SPDX-License-Identifier: GPL-3.0-or-later
"""At Ctrl-C, a hang-up or a task's time limit, Ansible ends the task at once. Ours must first log what it has done."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterator

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGALRM)


@contextlib.contextmanager
def put_off() -> Iterator[None]:
    """Meanwhile, the first such signal raises KeyboardInterrupt. Ansible's own handler gets that signal afterwards."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        is_first = not received  # Ansible sends TERM right after INT, perhaps while this runs
        received.append(number)
        if is_first:
            raise KeyboardInterrupt

    heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, interrupt) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
