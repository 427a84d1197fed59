# SPDX-License-Identifier: GPL-3.0-or-later
"""Scheduler commands that stay for as long as their job does: salloc, qrsh and their like."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from types import FrameType
from typing import Any

from ..errors import SchedulerError
from ..node.commands import TIMED_OUT, Command, Output


def in_foreground(command: Command, directory: str, environment: Mapping[str, str]) -> int:
    child = _start(command, directory, environment)
    with on_interrupt(lambda: None):  # the terminal sends it to the child as well
        return shell_status(child.wait())


def in_background(command: Command, directory: str, log: str, reply: str, timeout: float) -> Output:
    """Leave a command running with its output in `log`. Return once that shows the `reply`, or the command fails."""
    with open(log, "a") as sink, open(log, errors="replace") as source:
        source.seek(0, os.SEEK_END)
        streams = {"stdin": subprocess.DEVNULL, "stdout": sink, "stderr": sink}
        child = _start(command, directory, {}, start_new_session=True, **streams)
        said, end = "", time.monotonic() + timeout
        while True:
            status = child.poll()
            said += source.read()
            if match := re.search(f"^{reply}\n", said, re.MULTILINE):
                return Output(0, match[0], said[: match.start()])
            if status is not None:
                return Output(status, "", said)
            if time.monotonic() > end:
                child.terminate()
                return Output(TIMED_OUT, "", f"no answer within {timeout:g} s")
            time.sleep(0.01)


@contextlib.contextmanager
def on_interrupt(action: Callable[[], object]) -> Iterator[None]:
    def handle(number: int, frame: FrameType | None) -> None:
        action()

    before = signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def shell_status(returncode: int) -> int:
    return 128 - returncode if returncode < 0 else returncode


def _start(command: Command, directory: str, more: Mapping[str, str], **how: Any) -> subprocess.Popen[bytes]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(tuple(command.unset))}
    try:
        return subprocess.Popen(command.argv, cwd=directory, env={**kept, **more, "PWD": directory}, **how)
    except OSError as error:
        raise SchedulerError(f"{command.argv[0]} cannot be started: {error.strerror}; is it on the PATH?") from None
