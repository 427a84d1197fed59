# SPDX-License-Identifier: GPL-3.0-or-later
"""The compute hosts of one run: which may be touched, and which have failed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..errors import HostError, UnreachableError, UsageError
from ..hostlist import natural
from .transports.base import Request, Transport, call_all, check_time

DEADLINE = 30
FANOUT = 64
_ACTIVITIES = {"survey": "surveying", "wait_for_exit": "letting the job use its notice", "reap": "ending processes"}


class Fleet:
    def __init__(
        self,
        transport: Transport,
        deadline: float = DEADLINE,
        fanout: int = FANOUT,
        may_signal: Callable[[str], bool] = lambda host: True,
        progress: Callable[[str], None] = lambda activity: None,
        address: Callable[[str], str] = lambda name: name,
    ) -> None:
        if deadline <= 0 or fanout < 1:
            raise UsageError("the deadline and the fan-out must be above zero")
        check_time("deadline", deadline)
        self.transport = transport
        self.deadline = deadline
        self.fanout = fanout
        self.may_signal = may_signal
        self.progress = progress
        self.address = address  # of a host that the caller knows by a name of their own
        self.asked: set[str] = set()
        self.failures: dict[str, HostError] = {}

    def ask(
        self, requests: Mapping[str, Request], working: float = 0, receive: Callable[[str, Any], Any] | None = None
    ) -> dict[str, Any]:
        """The replies of the hosts that answer. One that has failed is not asked again, so it costs one deadline.

        `working` is how long the request itself may rightly take.
        """
        requests = {host: request for host, request in requests.items() if host not in self.failures}
        self.asked.update(requests)
        activity = _ACTIVITIES.get(str(next(iter(requests.values()), {}).get("operation")), "asking")

        def tell(done: int) -> None:
            self.progress(f"{activity}: {done} of {len(requests)} hosts")

        tell(0)
        replies, failures = call_all(self.transport, requests, self.deadline + working, self.fanout, receive, tell)
        self.progress("")
        self.failures.update(failures)
        return replies

    def disown(self, hosts: Iterable[str]) -> list[HostError]:
        """Leave hosts that were only read for evidence out of the coverage, and return their failures."""
        hosts = sorted(hosts)
        self.asked.difference_update(hosts)
        return [self.failures.pop(host) for host in hosts if host in self.failures]

    def coverage(self, excluded: Iterable[str] = ()) -> dict[str, list[str]]:
        unreachable = {host for host, error in self.failures.items() if isinstance(error, UnreachableError)}
        groups = {
            "asked": self.asked,
            "reached": self.asked - self.failures.keys(),
            "unreachable": unreachable,
            "failed": self.failures.keys() - unreachable,
            "excluded": set(excluded),
        }
        return {name: sorted(hosts, key=natural) for name, hosts in groups.items()}
