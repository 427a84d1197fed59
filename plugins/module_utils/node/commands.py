# SPDX-License-Identifier: GPL-3.0-or-later
"""Run a scheduler's commands on this host: argument lists, never a shell, always with a time limit."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from typing import NamedTuple

TIMED_OUT = -1000
NOT_STARTED = -1001


class Command(NamedTuple):
    argv: Sequence[str]
    env: Mapping[str, str] = {}  # variables to set
    unset: Sequence[str] = ()  # prefixes of variables to remove, such as SQUEUE_
    stdin: str = ""


class Output(NamedTuple):
    status: int  # the exit status, TIMED_OUT or NOT_STARTED
    stdout: str
    stderr: str

    @property
    def words(self) -> str:
        """What the command said, on one line, for a message."""
        return " ".join((self.stderr.strip() or self.stdout).split())[:500]


def run(command: Command, timeout: float, environment: Mapping[str, str]) -> Output:
    """Run one command in this process's environment plus `environment`."""
    unset = tuple(command.unset)
    env = {name: value for name, value in {**os.environ, **environment}.items() if not name.startswith(unset)}
    pipe = subprocess.PIPE
    try:
        child = subprocess.Popen(
            command.argv, stdin=pipe, stdout=pipe, stderr=pipe, env={**env, **command.env}, start_new_session=True
        )
    except OSError as error:
        return Output(NOT_STARTED, "", f"{error.strerror}; is it on the PATH?")
    try:
        stdout, stderr = child.communicate(os.fsencode(command.stdin), timeout)
    except subprocess.TimeoutExpired:
        # Sites wrap these commands in scripts, so the whole group goes. We have not waited, so its id is still ours.
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):  # it may be stuck in the kernel
            child.communicate(timeout=1)
        return Output(TIMED_OUT, "", f"no answer within {timeout:g} s")
    return Output(child.returncode, stdout.decode(errors="replace"), stderr.decode(errors="replace"))


def run_all(commands: Sequence[Command], timeout: float, environment: Mapping[str, str]) -> list[Output]:
    """Run a few commands side by side."""
    outputs: dict[int, Output] = {}

    def work(index: int) -> None:
        outputs[index] = run(commands[index], timeout, environment)

    threads = [threading.Thread(target=work, args=(index,), daemon=True) for index in range(len(commands))]
    run_threads(threads)
    return [outputs[index] for index in range(len(commands))]


def run_threads(threads: Sequence[threading.Thread]) -> None:
    """Start threads and wait for them, in a way that Ctrl-C can always interrupt."""
    for thread in threads:
        thread.start()
    for thread in threads:
        # The kernel may give a signal to any thread, and Python acts on it only when the main one next wakes.
        while thread.is_alive():
            thread.join(0.1)
