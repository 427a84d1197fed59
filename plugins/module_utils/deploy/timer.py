# SPDX-License-Identifier: GPL-3.0-or-later
"""The scheduled sweep on the head, as the sweep_timer role left it."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import JobwardenError
from ..hosts import addresses
from ..hosts.fleet import Fleet
from ..hosts.head import Head
from ..hosts.resolver import Node
from ..leftovers.brakes import Brakes
from ..node import commands, typed_json

VERSION = 1
PLAN = "/etc/jobwarden/sweep.json"
UNIT = "/etc/systemd/system/jobwarden-sweep.timer"
CRON_FILE = "/etc/cron.d/jobwarden-sweep"
_EXEMPTIONS = ("exempt_users", "exempt_groups", "exempt_commands", "exempt_rules")


Entry = Sequence[str]  # a host of the inventory: its name, and its ansible_host or nothing


class Plan(NamedTuple):
    """What the inventory said when the role last ran."""

    minutes: int
    everywhere: bool  # it ends orphans on all of the scheduler's hosts
    enforced: Sequence[Entry]  # or else on these
    protected: Sequence[Mapping[str, Any]]  # each has some entries as `hosts`, and their `protections`


def read(path: str = PLAN) -> Plan:
    """A plan that cannot be read stops the sweep, since it may hold protections."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            found = typed_json.loads(file.read(), path)
        if found["version"] != VERSION:
            raise ValueError(f"its version is {json.dumps(found['version'])}, and this jobwarden reads {VERSION}")
        return Plan(int(found["minutes"]), found["everywhere"] is True, found["enforced"], found["protected"])
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise JobwardenError(f"{path} cannot be read ({error}). Apply the role jobwarden.hpc.sweep_timer.") from None


class Hosts:
    """The plan, in the scheduler's names for the hosts. The scheduler is asked when they are first needed."""

    def __init__(self, plan: Plan, fleet: Fleet, head: Head) -> None:
        self._plan, self._fleet, self._head = plan, fleet, head

    def enforced(self) -> list[str] | None:
        """Where the timer ends orphans; None for everywhere. An entry means one machine, and its name decides."""
        if self._plan.everywhere:
            return None
        return [next(self._machines(entry), entry[0]) for entry in self._plan.enforced]

    def brakes(self, host: str, given: Brakes) -> Brakes:
        """Those given, and the protections of every entry that could mean the host."""
        return functools.reduce(_protected, self._protections.get(host, ()), given)

    @functools.cached_property
    def _protections(self) -> dict[str, list[Mapping[str, Any]]]:
        by_host: dict[str, list[Mapping[str, Any]]] = {}
        for group in self._plan.protected:
            for host in {host for entry in group["hosts"] for host in self._machines(entry)}:
                by_host.setdefault(host, []).append(group["protections"])
        return by_host

    def _machines(self, entry: Entry) -> Iterator[str]:
        """The scheduler's hosts that go by the entry's name or address."""
        located = self._located
        for spelling in filter(None, entry):
            host = self._fleet.host(located.get(spelling, spelling))
            if host.nodes:
                yield host.name

    @functools.cached_property
    def _located(self) -> dict[str, str]:
        """Only a name server can tie an entry to a host when the scheduler knows neither its name nor its address."""
        machines = map(self._fleet.host, self._fleet.everywhere())
        nodes = [Node(host.name, host.hostname, host.address) for host in machines]
        entries = [*self._plan.enforced, *(entry for group in self._plan.protected for entry in group["hosts"])]
        strangers = {address or name for name, address in entries if not self._fleet.host(name).nodes}
        return addresses.locate_among(nodes, self._head, sorted(strangers))


def _protected(given: Brakes, protections: Mapping[str, Any]) -> Brakes:
    exemptions: dict[str, Any] = {name: [*getattr(given, name), *protections.get(name, ())] for name in _EXEMPTIONS}
    return given._replace(
        enforce=given.enforce and protections.get("enforce", True),
        kill_strays=given.kill_strays and not protections.get("keep_strays"),
        min_age=max(given.min_age, protections.get("min_age", 0)),
        **exemptions,
    )


def kind_and_liveness() -> tuple[str | None, bool]:
    """Whether systemd, cron or nothing is to start sweeps, and whether it is running."""
    if os.path.exists(UNIT):
        return "systemd", _succeeds("systemctl", "is-active", "--quiet", os.path.basename(UNIT))
    if os.path.exists(CRON_FILE):
        return "cron", _succeeds("pgrep", "-x", "crond?")
    return None, False


def _succeeds(*argv: str) -> bool:
    return commands.run(commands.Command(argv), 30, {}).status == 0
