# SPDX-License-Identifier: GPL-3.0-or-later
"""The brakes on everything that ends processes unasked: sweeps, epilogs and event rules."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..decide.rules import HostRules
from ..decide.snapshot import HostSettings
from ..errors import JobwardenError, UsageError
from ..hosts.head import Head
from ..schedulers.base import Scheduler


class Brakes(NamedTuple):
    """How far a run that nobody asked for may go on one host. The site's own settings hold as well."""

    enforce: bool = True  # if not, the run only reports there
    kill_strays: bool = False
    min_age: float = 0  # seconds; younger processes are spared
    exempt_users: Sequence[str] = ()
    exempt_groups: Sequence[str] = ()
    exempt_commands: Sequence[str] = ()  # shell patterns
    exempt_rules: Sequence[str] = ()  # JMESPath


def no_brakes(host: str) -> Brakes:
    """For a run to which only the site's settings apply."""
    return Brakes()


class SiteBrakes:
    """Joins a run's brakes with the head's exemptions and each host's own settings. The strictest wins."""

    def __init__(self, head: Head) -> None:
        self.head, self.began = head, head.now()
        self._resolved: dict[tuple[tuple[str, ...], ...], tuple[list[int], list[int]]] = {}

    def check(self, brakes: Brakes) -> None:
        """Raise for brakes that would protect nothing, whether or not there turns out to be anything to protect."""
        self.rules_for(brakes, HostSettings())

    def rules_for(self, brakes: Brakes, own: HostSettings) -> HostRules:
        """The rules of a host that has these brakes and these settings of its own."""
        if brakes.min_age < 0:
            raise UsageError("min_age cannot be negative")
        site = self.head.facts.settings
        users = _names(site["exempt_users"], brakes.exempt_users, own.exempt_users)
        groups = _names(site["exempt_groups"], brakes.exempt_groups, own.exempt_groups)
        if (users, groups) not in self._resolved:
            self._resolved[users, groups] = self._resolve(users, groups)
        uids, gids = self._resolved[users, groups]
        min_age = max(brakes.min_age, own.min_age)
        has_rules = site["exempt_rules"] or brakes.exempt_rules or own.exempt_rules
        return HostRules(
            enforce=brakes.enforce and own.enforce,
            unattended=True,
            kill_strays=brakes.kill_strays and not own.keep_strays,
            # A rule can speak only for processes that the survey saw, so with rules none born later is ended.
            youngest=self.began - min_age if min_age or has_rules else math.inf,
            has_exempt_rules=bool(has_rules),
            exempt_uids=uids,
            exempt_gids=gids,
            exempt_commands=_names(site["exempt_commands"], brakes.exempt_commands, own.exempt_commands),
        )

    def _resolve(self, users: Sequence[str], groups: Sequence[str]) -> tuple[list[int], list[int]]:
        """The exempt uids, groups' members among them, and the exempt gids."""
        uids, gids = set(), []
        for name, uid in (self.head.uids(*users) if users else {}).items():
            if uid is None:
                raise self._unknown("user", name)
            uids.add(uid)
        for name, group in (self.head.call("groups", groups=groups) if groups else {}).items():
            if group is None:
                raise self._unknown("group", name)
            gid, members = group
            gids.append(gid)
            uids.update(members)
        return sorted(uids), sorted(gids)

    def _unknown(self, kind: str, name: str) -> JobwardenError:
        """With the directory service down, nobody would be exempt."""
        return JobwardenError(
            f"the exempt {kind} {name!r} is not known on {self.head.facts.hostname}, so nothing was ended"
        )


def _names(*lists: Sequence[object]) -> tuple[str, ...]:
    """A stray space around a name or a pattern would make it exempt nothing."""
    trimmed = (str(name).strip() for names in lists for name in names)
    return tuple(dict.fromkeys(filter(None, trimmed)))


def report_only_reason(scheduler: Scheduler, trust_unproven: bool = False) -> str:
    """Why this run may only report, on every host. Empty if it may act."""
    facts = scheduler.head.facts
    if scheduler.head.call("paused"):
        return f"{facts.settings['pause_file']} exists on {facts.hostname}, so nothing was ended."
    if not (scheduler.proven or trust_unproven):
        return f"jobwarden has not been tested on a real {scheduler.name}, so nothing was ended without trust_unproven."
    return ""
