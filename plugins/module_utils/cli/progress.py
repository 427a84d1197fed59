# SPDX-License-Identifier: GPL-3.0-or-later
"""One line on a terminal that says what is going on, once the work has taken a second. A pipe gets nothing."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

_QUIET = 1.0
_REDRAW = 0.2
_CLEAR = b"\r\x1b[K"
_activity = ""


def say(activity: str) -> None:
    global _activity
    _activity = activity


@contextlib.contextmanager
def shown() -> Iterator[None]:
    """The line goes for good as soon as anything is printed."""
    if not os.isatty(2) or os.environ.get("TERM") == "dumb":
        yield
        return
    done = threading.Event()
    thread = threading.Thread(target=_draw, args=(done,), daemon=True)

    def stop() -> None:
        done.set()
        thread.join()

    thread.start()
    stdout: Any = _Watched(sys.stdout, stop)
    stderr: Any = _Watched(sys.stderr, stop)
    try:
        with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
            yield
    finally:
        stop()


def _draw(done: threading.Event) -> None:
    start = time.monotonic()
    if done.wait(_QUIET):
        return
    with contextlib.suppress(OSError):  # the terminal has gone
        while not done.is_set():
            os.write(2, _CLEAR + f"{_activity or 'asking the scheduler'} ({time.monotonic() - start:.0f} s)".encode())
            done.wait(_REDRAW)
        os.write(2, _CLEAR)


class _Watched:
    def __init__(self, stream: object, on_use: Callable[[], None]) -> None:
        self._stream, self._on_use = stream, on_use

    def __getattr__(self, name: str) -> Any:
        self._on_use()
        return getattr(self._stream, name)
