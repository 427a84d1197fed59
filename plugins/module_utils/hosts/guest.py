# SPDX-License-Identifier: GPL-3.0-or-later
"""How an ordinary user visits hosts without doing harm by logging in.

When a user's last login on a host ends, logind (RemoveIPC=yes) deletes all of her shared memory there, and a batch job
is no login. So where she has a job, we go in through the scheduler instead of by ssh. And since 9.8, OpenSSH
(PerSourcePenalties) locks out an address from which a few logins were refused, so we do not knock where only a job
would let her in.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import HostError, JobwardenError, SetupError, UnreachableError
from ..node.commands import Command
from .head import Head
from .transports import wire
from .transports.base import Request, Transport
from .transports.openssh import Client
from .transports.sessions import Session, SessionTransport, is_this_host

# How long sshd holds one refused login against an address. Refusals that come faster than this add up to a lockout.
PENALTY_SECONDS = 5
_TIME_TO_LEAVE = 5  # a step that is killed counts as a failure in its job's accounts


class Access(NamedTuple):
    """What a scheduler says of the caller's ways onto its hosts."""

    # For each host on which she has a job: the words that run a program inside that job, or none if there is no way.
    through_jobs: Mapping[str, Sequence[str]]
    needs_a_job: bool = False  # sshd may refuse her wherever she has none


class Guest(Transport):
    """Calls the hosts of `through_jobs` inside those jobs, and the others by `login`."""

    def __init__(self, login: Transport, through_jobs: Mapping[str, Sequence[str]], head: Head, python: str) -> None:
        self._login, self._head, self._python = login, head, python
        # The scheduler's command runs on this machine, which must therefore be the head.
        usable = is_this_host(head.facts.hostname)
        self._ways_in = {host: words for host, words in through_jobs.items() if words and usable}
        no_way_in = through_jobs.keys() - self._ways_in.keys()
        self._at_risk = no_way_in if no_way_in and _logout_removes_memory(head) else set()

    def fall_back(self, failures: Mapping[str, HostError], hosts_with_jobs: Callable[[], set[str]]) -> list[str]:
        """From now on, log in where her job could not be entered, as when it has just ended. Returns those hosts."""
        hosts = [host for host, error in failures.items() if host in self._ways_in and isinstance(error, SetupError)]
        try:
            if hosts and _logout_removes_memory(self._head):
                self._at_risk.update(hosts_with_jobs().intersection(hosts))
        except JobwardenError:
            return []
        for host in hosts:
            del self._ways_in[host]
        return hosts

    def prepare(self, host: str) -> None:
        if host in self._at_risk:
            cause = "logging in there could delete your job's shared memory (logind's RemoveIPC); ask root to look"
            raise HostError(host, cause)
        if host not in self._ways_in:
            self._login.prepare(host)

    def call(self, host: str, request: Request, deadline: float) -> Any:
        if host not in self._ways_in:
            return self._login.call(host, request, deadline)
        try:
            # A session that stayed open would keep the job from ending.
            with contextlib.closing(_InsideJob(self._ways_in[host], self._python)) as once:
                return once.converse(host, request, deadline)
        except UnreachableError:
            raise UnreachableError(host, f"no reply from inside your job in {deadline:g} s") from None


def _logout_removes_memory(head: Head) -> bool:
    """Only a login could ask a node, and then it would be too late. The head is the best witness that we have."""
    return "RemoveIPC=yes" in head.run(Command(["loginctl", "show-session", "--property=RemoveIPC"])).stdout


class _InsideJob(SessionTransport):
    def __init__(self, way_in: Sequence[str], python: str) -> None:
        super().__init__()
        self._way_in, self._python = way_in, python

    def open(self, host: str, end: float) -> Session:
        # Without the job's variables, nothing takes our process for one of its ranks.
        program = ["/usr/bin/env", "-i", "PATH=/usr/local/bin:/usr/bin:/bin", "/bin/sh", "-c"]
        return Client(host, [*self._way_in, *program, wire.command(self._python)], patience=_TIME_TO_LEAVE)
