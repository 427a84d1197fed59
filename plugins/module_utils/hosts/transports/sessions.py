# SPDX-License-Identifier: GPL-3.0-or-later
"""Transports that keep a host's handler running between calls, which saves a login and Python's start."""

from __future__ import annotations

import os
import resource
import threading
import time
from typing import Any, Protocol

from ...errors import SetupError, UnreachableError
from ...hostlist import same_host
from . import failures, wire
from .base import InProcess, Request, Transport

LARGEST_REPLY = 1 << 28
# Each open session is a process or a thread, and up to three descriptors.
_MOST_OPEN = 256


class Session(Protocol):
    """A command on a host. Each method raises TimeoutError once `end`, a monotonic time, has passed."""

    def is_open(self) -> bool: ...

    def send(self, data: bytes, end: float) -> None: ...

    def receive(self, end: float) -> bytes:
        """Some of its output, or nothing if it has ended."""

    def ending(self, end: float) -> tuple[int | None, bytes]:
        """Its exit status and standard error, once it has ended."""

    def hang_up(self) -> None:
        """Begin to close, without waiting."""

    def close(self) -> None: ...


class SessionTransport(Transport):
    def __init__(self) -> None:
        self._idle: dict[str, Session] = {}
        self._lock = threading.Lock()
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._most_open = min(_MOST_OPEN, descriptors // 8) if descriptors > 0 else _MOST_OPEN

    def open(self, host: str, end: float) -> Session:
        """Start `wire.command` on the host."""
        raise NotImplementedError

    def call(self, host: str, request: Request, deadline: float) -> Any:
        if is_this_host(host):
            return InProcess().call(host, request, deadline)
        return self.converse(host, request, deadline)

    def program(self, with_source: bool = False) -> bytes:
        with self._lock:  # the first thread builds it while its ssh connects
            return wire.program(with_source)

    def converse(self, host: str, request: Request, deadline: float) -> Any:
        end = time.monotonic() + deadline
        data = wire.encode(request)
        session, kept = self._idle.pop(host, None), False
        try:
            if session is None or not session.is_open():
                session = self.open(host, end)
                data = self.program() + data
            session.send(data, end)
            output = _reply(host, session, end)
            if wire.needs_source(output):
                with self._lock:
                    source = wire.source()
                session.send(source + wire.encode(request), end)
                output = _reply(host, session, end)
            kept = len(self._idle) < self._most_open and self._idle.setdefault(host, session) is session
        except TimeoutError:
            raise UnreachableError(host, f"ssh timed out after {deadline:g} s") from None
        finally:
            if session and not kept:
                session.close()
        return wire.decode(host, output)

    def close(self) -> None:
        for session in list(self._idle.values()):  # so that they all end at once
            session.hang_up()
        while self._idle:
            self._idle.popitem()[1].close()


def is_this_host(host: str) -> bool:
    return host == "localhost" or same_host(host, os.uname().nodename)


def time_left(end: float) -> float:
    left = end - time.monotonic()
    if left <= 0:
        raise TimeoutError
    return left


def _reply(host: str, session: Session, end: float) -> bytes:
    output = bytearray()
    while chunk := session.receive(end):
        output += chunk
        if b"\n" in chunk and wire.is_answered(output):
            return bytes(output)
        if len(output) > LARGEST_REPLY:
            raise SetupError(host, f"its reply is longer than {LARGEST_REPLY >> 20} MB")
    status, stderr = session.ending(end)
    raise failures.classify(host, status, stderr.decode(errors="replace"))
