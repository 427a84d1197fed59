# SPDX-License-Identifier: GPL-3.0-or-later
"""OpenSSH client processes, with the site's own settings. A session stays open for the host's next call."""

from __future__ import annotations

import contextlib
import os
import resource
import select
import subprocess
import threading
import time
from typing import Any

from ..errors import HostError, UnreachableError
from ..hostlist import same_host
from . import wire
from .base import InProcess, Request, Transport

LARGEST_REPLY = 1 << 28
# Each open session is a process of a few megabytes and three descriptors.
_MOST_OPEN = 256


class OpenSSH(Transport):
    def __init__(self, python: str) -> None:
        self._command = wire.command(python)
        self._idle: dict[str, subprocess.Popen[bytes]] = {}
        self._lock = threading.Lock()
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._most_open = min(_MOST_OPEN, descriptors // 8) if descriptors > 0 else _MOST_OPEN

    def call(self, host: str, request: Request, deadline: float) -> Any:
        if is_this_host(host):
            return InProcess().call(host, request, deadline)
        data = wire.encode(request)
        session = self._idle.pop(host, None)
        if session is None or session.poll() is not None:
            session = self._open(host)
            with self._lock:  # the first thread builds it while its ssh connects
                data = wire.program() + data
        try:
            output = _exchange(host, session, data, deadline)
        except HostError:
            _end(session)
            raise
        if len(self._idle) < self._most_open:
            self._idle[host] = session
        else:
            _end(session)
        return wire.decode(host, output)

    def _open(self, host: str) -> subprocess.Popen[bytes]:
        # -T: a terminal would mangle the program. BatchMode: a thousand password prompts help no one.
        argv = ["ssh", "-T", "-o", "BatchMode=yes", "--", host, self._command]
        pipe = subprocess.PIPE
        try:
            return subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)
        except OSError as error:
            raise UnreachableError(host, f"ssh cannot be started: {error.strerror}") from None

    def close(self) -> None:
        while self._idle:
            _end(self._idle.popitem()[1])


def is_this_host(host: str) -> bool:
    return host == "localhost" or same_host(host, os.uname().nodename)


def _exchange(host: str, session: subprocess.Popen[bytes], data: bytes, deadline: float) -> bytes:
    assert session.stdin and session.stdout and session.stderr
    end = time.monotonic() + deadline
    sink, source, errors = (stream.fileno() for stream in (session.stdin, session.stdout, session.stderr))
    os.set_blocking(sink, False)
    received = {source: bytearray(), errors: bytearray()}
    unsent = memoryview(data)
    poll = select.poll()
    poll.register(sink, select.POLLOUT)
    for descriptor in received:
        poll.register(descriptor, select.POLLIN)
    while (left := end - time.monotonic()) > 0:
        for descriptor, _ in poll.poll(left * 1000):
            if descriptor == sink:
                try:
                    unsent = unsent[os.write(sink, unsent) :]
                except BrokenPipeError:
                    unsent = unsent[:0]
                if not unsent:
                    poll.unregister(sink)
            elif chunk := os.read(descriptor, 1 << 20):
                received[descriptor] += chunk
                if descriptor == source and b"\n" in chunk and wire.is_answered(received[source]):
                    return bytes(received[source])
                if len(received[descriptor]) > LARGEST_REPLY:
                    raise HostError(host, f"its reply is longer than {LARGEST_REPLY >> 20} MB")
            elif descriptor == source:
                raise _failure(host, session, bytes(received[errors]), end)
            else:
                poll.unregister(errors)
    raise UnreachableError(host, f"ssh timed out after {deadline:g} s")


def _failure(host: str, session: subprocess.Popen[bytes], stderr: bytes, end: float) -> HostError:
    assert session.stderr
    with contextlib.suppress(subprocess.TimeoutExpired):
        session.wait(max(end - time.monotonic(), 0))
    os.set_blocking(session.stderr.fileno(), False)
    cause = wire.complaint(session.returncode, stderr + (session.stderr.read(1 << 16) or b""))
    return (UnreachableError if session.returncode == 255 else HostError)(host, cause)


def _end(session: subprocess.Popen[bytes]) -> None:
    """The handler exits when its input closes."""
    session.kill()
    with session:
        pass
