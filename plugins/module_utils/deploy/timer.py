# SPDX-License-Identifier: GPL-3.0-or-later
"""The scheduled sweep on the head, as the sweep_timer role left it."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import JobwardenError
from ..hostlist import Names
from ..leftovers.brakes import Brakes
from ..node import commands, typed_json

VERSION = 1
PLAN = "/etc/jobwarden/sweep.json"
UNIT = "/etc/systemd/system/jobwarden-sweep.timer"
CRON_FILE = "/etc/cron.d/jobwarden-sweep"
_EXEMPTIONS = ("exempt_users", "exempt_groups", "exempt_commands", "exempt_rules")


class Plan(NamedTuple):
    """What the inventory said when the role last ran."""

    minutes: int
    everywhere: bool  # it ends orphans on all of the scheduler's hosts
    enforced: Sequence[str]  # or else on these
    protected: Sequence[Mapping[str, Any]]  # each has the names and addresses of `hosts`, and their `protections`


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


def brakes(plan: Plan, given: Brakes) -> Callable[[Iterable[str]], Brakes]:
    """A function from all of a host's names to its brakes: those given, and every protection that it has."""
    groups = [(Names(group["hosts"]), group["protections"]) for group in plan.protected]

    def of_host(spellings: Iterable[str]) -> Brakes:
        found, spellings = given, list(spellings)
        for names, protections in groups:
            if any(map(names.spellings, spellings)):
                found = _protected(found, protections)
        return found

    return of_host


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
