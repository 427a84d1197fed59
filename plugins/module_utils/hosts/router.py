# SPDX-License-Identifier: GPL-3.0-or-later
"""Call a host by the scheduler's name for it, wherever it really is."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any

from ..errors import HostError, UnreachableError
from .resolver import Host, HostState
from .transports.base import Request, Transport
from .transports.failures import UnknownNameError

# For the first answer of a host that the scheduler knows to be down. A large cluster always has one.
BRIEF_DEADLINE = 5


class Router(Transport):
    """Tries each of a host's routes through another transport, and keeps to the one that answered."""

    def __init__(self, transport: Transport, resolve: Callable[[str], Host]) -> None:
        self._transport = transport
        self._resolve = resolve
        self._answered: dict[str, str] = {}
        self._preparing = threading.Lock()

    def prepare(self, host: str) -> None:
        try:
            self._transport.prepare(self._resolve(host).routes[0])
        except HostError as error:
            raise _renamed(error, host) from None

    def call(self, host: str, request: Request, deadline: float) -> Any:
        try:
            if host in self._answered:
                return self._transport.call(self._answered[host], request, deadline)
            return self._first_call(host, request, deadline)
        except HostError as error:
            raise _renamed(error, host) from None

    def _first_call(self, name: str, request: Request, deadline: float) -> Any:
        host = self._resolve(name)
        if host.state is HostState.DOWN:
            deadline = min(deadline, BRIEF_DEADLINE)
        end = time.monotonic() + deadline
        errors: list[HostError] = []
        for route in host.routes:
            try:
                with self._preparing:
                    self._transport.prepare(route)
                reply = self._transport.call(route, request, deadline)
            except UnknownNameError as error:
                errors.append(error)
            except UnreachableError as error:
                errors.insert(0, error)
                if host.entry:  # the inventory has said how to reach it
                    break
            else:
                self._answered[name] = route
                return reply
            deadline = round(end - time.monotonic(), 1)
            if deadline <= 0:
                break
        # A cloud node has no name while it boots or shuts down, and that is nothing to mend.
        raise UnreachableError(name, errors[0].cause) if host.state is HostState.DOWN else errors[0]


def _renamed(error: HostError, host: str) -> HostError:
    return type(error)(host, error.cause)
