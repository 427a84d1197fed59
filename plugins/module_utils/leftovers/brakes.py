# SPDX-License-Identifier: GPL-3.0-or-later
"""The brakes on everything that ends processes unasked: sweeps, epilogs and event rules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..decide.verdicts import Exemptions
from ..errors import JobwardenError
from ..hosts.head import Head
from ..schedulers.base import Scheduler


def exemptions(
    head: Head, users: Sequence[str] = (), groups: Sequence[str] = (), commands: Sequence[str] = ()
) -> Exemptions:
    """The site's exemptions and these. Set as a Case's `exemptions`, they also make it heed each host's pause file."""
    site = head.facts.settings
    users, groups = (
        [*map(str, site[f"exempt_{kind}"]), *more] for kind, more in (("users", users), ("groups", groups))
    )
    uids = head.uids(*users) if users else {}
    members = head.call("groups", groups=groups) if groups else {}
    # With the directory service down, nobody would be exempt.
    for kind, found in (("user", uids), ("group", members)):
        for name in (name for name, resolved in found.items() if resolved is None):
            raise JobwardenError(
                f"the exempt {kind} {name!r} is not known on {head.facts.hostname}, so nothing was ended"
            )
    return Exemptions(
        sorted(
            {*(uid for uid in uids.values() if uid is not None), *(uid for _, some in members.values() for uid in some)}
        ),
        sorted(gid for gid, _ in members.values()),
        [*map(str, site["exempt_commands"]), *commands],
    )


def restraint(scheduler: Scheduler, trust_unproven: bool = False) -> str:
    """Why this run may only report; empty if it may act."""
    facts = scheduler.head.facts
    if scheduler.head.call("paused"):
        return f"{facts.settings['pause_file']} exists on {facts.hostname}, so nothing was ended."
    if not (scheduler.proven or trust_unproven):
        return f"jobwarden has not been tested on a real {scheduler.name}, so nothing was ended without trust_unproven."
    return ""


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
    return Brakes()
