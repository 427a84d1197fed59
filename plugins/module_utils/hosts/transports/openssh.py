# SPDX-License-Identifier: GPL-3.0-or-later
"""OpenSSH client processes, with the site's own settings."""

from __future__ import annotations

import contextlib
import os
import select
import subprocess
from collections.abc import Sequence

from ...errors import SetupError
from . import wire
from .sessions import Session, SessionTransport, time_left

_KEPT_OF_STDERR = 1 << 16
# Under a site's LogLevel QUIET or ERROR, ssh would not say why it failed, or would leave out what PAM said.
SAY_WHY = ("-o", "LogLevel=INFO")


class OpenSSH(SessionTransport):
    def __init__(self, python: str) -> None:
        super().__init__()
        self.python = python

    def open(self, host: str, end: float) -> Session:
        # -T: a terminal would mangle the program. BatchMode: a thousand password prompts help no one.
        return Client(host, ["ssh", "-T", "-o", "BatchMode=yes", *SAY_WHY, "--", host, wire.command(self.python)])


class Client:
    """A Session over the standard streams of ssh or the like. It gets `patience` seconds to leave by itself."""

    def __init__(self, host: str, argv: Sequence[str | bytes], patience: float = 0) -> None:
        self._patience = patience
        pipe = subprocess.PIPE
        try:
            self._process = process = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)
        except OSError as error:
            raise SetupError(host, f"{os.fsdecode(argv[0])} cannot be started: {error.strerror}") from None
        self._input, self._output, self._errors = (
            each.fileno() for each in (process.stdin, process.stdout, process.stderr) if each
        )
        os.set_blocking(self._input, False)
        os.set_blocking(self._errors, False)
        self._poll = select.poll()
        self._poll.register(self._output, select.POLLIN)
        self._poll.register(self._errors, select.POLLIN)
        self._unsent = memoryview(b"")
        self._stderr = b""

    def is_open(self) -> bool:
        return self._process.poll() is None

    def send(self, data: bytes, end: float) -> None:
        # It goes out while we receive, or a long banner and our program would wait for each other.
        self._unsent = memoryview(data)
        self._poll.register(self._input, select.POLLOUT)

    def receive(self, end: float) -> bytes:
        while True:
            for descriptor, _ in self._poll.poll(time_left(end) * 1000):
                if descriptor == self._output:
                    return os.read(descriptor, 1 << 18)
                if not (self._write() if descriptor == self._input else self._read_errors()):
                    self._poll.unregister(descriptor)

    def _write(self) -> bool:
        try:
            self._unsent = self._unsent[os.write(self._input, self._unsent) :]
        except BrokenPipeError:
            return False
        if not self._unsent:
            self._unsent = memoryview(b"")  # an empty slice would keep the whole program, for each open session
        return bool(self._unsent)

    def _read_errors(self) -> bool:
        chunk = os.read(self._errors, _KEPT_OF_STDERR)
        self._stderr = (self._stderr + chunk)[-_KEPT_OF_STDERR:]
        return bool(chunk)

    def ending(self, end: float) -> tuple[int | None, bytes]:
        with contextlib.suppress(subprocess.TimeoutExpired, BlockingIOError):
            self._process.wait(time_left(end))
            self._read_errors()
        return self._process.returncode, self._stderr

    def hang_up(self) -> None:
        """The handler exits when its input closes."""
        if self._patience and self._process.stdin:
            self._process.stdin.close()
        else:
            self._process.kill()

    def close(self) -> None:
        with self._process:
            self.hang_up()
            if self._patience:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(self._patience)
                self._process.kill()
