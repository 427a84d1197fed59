# SPDX-License-Identifier: GPL-3.0-or-later
"""Search the logs of the head and the nodes, and say whose were not read."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..errors import HostError, SchedulerError, UsageError
from ..hostlist import natural
from ..hosts.fleet import Fleet
from ..hosts.head import Head
from ..leftovers.end import Problem
from ..leftovers.report import conclude
from ..schedulers.base import Scheduler


def whose(head: Head, user: str | None) -> tuple[int, str] | None:
    """The uid and name of the user to look for. Only root may look for another, or for all."""
    if user is not None and not user.strip():
        raise UsageError("the user is empty")
    uid = head.facts.uid if user is None else head.uid(user.strip())
    if head.facts.uid not in (0, uid):
        raise UsageError(f"only root may see what concerns {user}; leave the user out to see your own")
    return None if user is None and uid == 0 else (uid, head.users(uid)[uid])


class Search:
    """`take` gets what each host found, one host at a time."""

    def __init__(self, scheduler: Scheduler, fleet: Fleet, take: Callable[[Any], None]) -> None:
        self.scheduler, self.head, self.fleet, self.take = scheduler, scheduler.head, fleet, take
        self.problems: list[Problem] = []
        self.notes: list[str] = []
        self.shared: set[str] = set()  # hosts whose logs the head has read on a shared file system
        self._taking = threading.Lock()
        fleet.use(scheduler)

    def run(self, request: Callable[[], Mapping[str, Any]], hosts: Sequence[str] | None) -> None:
        """Ask the head, and then the nodes. `request` is called again for those, so the head's answer can narrow it."""
        name = self.head.facts.hostname
        try:
            self._receive(name, self.head.call(**request(), name=name, with_share=True))
        except HostError as error:
            self.problems.append(Problem(f"{error.cause.rstrip('.')}; its logs were not read.", name))
        try:
            nodes = self.fleet.everywhere() if hosts is None else self.fleet.machines(hosts)
            nodes = [node for node in nodes if node != self.fleet.host(name).name]
            if self.head.facts.uid != 0:  # a user logs in nowhere if she need not
                nodes = [node for node in nodes if node not in self.shared]
            if nodes:
                self.fleet.only_look()
                self._ask(request(), nodes)
        except SchedulerError as error:
            self.problems.append(Problem(f"{str(error).rstrip('.')}. The nodes' logs were not read."))

    def _ask(self, request: Mapping[str, object], nodes: Sequence[str]) -> None:
        """A node whose directory the head has read can still have entries that a full disk kept out of it."""
        requests = {node: {**request, "name": node, "with_share": node not in self.shared} for node in nodes}
        self.fleet.ask(requests, receive=self._receive)

    def _receive(self, host: str, reply: Mapping[str, Any]) -> None:
        with self._taking:
            self.take(reply["found"])
            self.problems += [Problem(complaint, host) for complaint in reply["complaints"]]
            self.shared.update(self.fleet.machines(reply["shared_hosts"]))

    def conclude(self, result: dict[str, Any], summary: str) -> dict[str, Any]:
        """Add the keys that say how the search went. It fails unless every log was read whole."""
        unread = {host: error.cause.rstrip(".") for host, error in self.fleet.failures.items()}
        for host in sorted(unread, key=natural):
            if host in self.shared:
                self.notes.append(f"{host}: {unread[host]}; its logs were read on the shared file system.")
            else:
                self.problems.append(Problem(f"{unread[host]}; its logs were not read.", host))
        if self.problems or self.fleet.notes():
            summary += " Not every log was read, so there may be more."
        result = {"version": 1, "changed": False, **result, "hosts": self.fleet.coverage()}
        return conclude(result, summary, self.problems, [*self.head.notes, *self.notes, *self.fleet.notes()])
