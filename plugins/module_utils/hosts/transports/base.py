# SPDX-License-Identifier: GPL-3.0-or-later
"""The transport interface, and calling many hosts through it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from typing import Any

from ...errors import HostError, JobwardenError, SetupError, UsageError
from ...node.commands import run_threads

Request = Mapping[str, object]
LONGEST_DEADLINE = 86400


class Transport:
    python = ""  # on the hosts, if it is the same for all of them

    def prepare(self, host: str) -> None:
        """Do the set-up for a host that is not safe in a thread."""

    def call(self, host: str, request: Request, deadline: float) -> Any:
        """Return the handler's reply within `deadline` seconds, or raise HostError."""
        raise NotImplementedError

    def close(self) -> None:
        """End the connections that are still open."""


class InProcess(Transport):
    """The host we are on."""

    def call(self, host: str, request: Request, deadline: float) -> Any:
        from ...node.handler import handle

        try:
            return handle(request)
        except (JobwardenError, OSError) as error:
            raise SetupError(host, str(error)) from None


def check_time(what: str, seconds: float) -> None:
    """Every time that a caller gives ends up in a deadline, and the kernel's waits overflow on a huge one."""
    if seconds > LONGEST_DEADLINE:
        raise UsageError(f"the {what} of {seconds:g} s is more than a day")


def call_all(
    transport: Transport,
    requests: Mapping[str, Request],
    deadline: float,
    fanout: int,
    receive: Callable[[str, Any], Any] | None,
    tell: Callable[[int], None],
) -> tuple[dict[str, Any], dict[str, HostError]]:
    """Call hosts, `fanout` at a time, and return their replies and their failures.

    `receive(host, reply)` converts each reply as it arrives, so that the raw ones need not all be held.
    `tell` hears how many hosts are done.
    """
    replies: dict[str, Any] = {}
    failures: dict[str, HostError] = {}
    faults: list[Exception] = []
    waiting = []
    for host in reversed(list(requests)):
        try:
            transport.prepare(host)
            waiting.append(host)
        except HostError as error:
            failures[host] = error

    def work() -> None:
        while True:
            try:
                host = waiting.pop()
            except IndexError:
                return
            try:
                reply = transport.call(host, requests[host], deadline)
                replies[host] = receive(host, reply) if receive else reply
            except HostError as error:
                failures[host] = error
            except Exception as fault:  # ours, and a thread would swallow it
                faults.append(fault)
            tell(len(replies) + len(failures))

    threads = [threading.Thread(target=work, daemon=True) for _ in range(min(fanout, len(waiting)))]
    run_threads(threads)
    if faults:
        raise faults[0]
    return {host: replies[host] for host in requests if host in replies}, failures
