# SPDX-License-Identifier: GPL-3.0-or-later
"""What verdicts are made against: whose processes are to be ended, and how far that may go on each host."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .codec import crosses_the_wire
from .runs import Run
from .snapshot import Identity
from .subjects import Subject

# systemd's dynamic users, Debian's global system accounts (Slurm's is one) and nobody. Some sites have people here too.
HIGH_SYSTEM_UIDS = range(61184, 65536)


@crosses_the_wire
class Target(NamedTuple):
    """A subject whose processes are to be ended."""

    subject: Subject
    label: str  # as people write it
    uid: int | None  # None if the owner cannot be told, which ends nothing
    deleted: bool = False  # by this run of jobwarden, so what the scheduler still tracks goes too
    earliest: float = -math.inf  # nothing of it started before this
    latest: float = math.inf  # what started after this belongs to a later run with the same id
    restart: int | None = None  # so does what has a higher restart count than this
    inherited: tuple[Run, ...] = ()  # other jobs whose variables it is known to have been started with
    over_by: float = math.inf  # it is known to have been over by then


@crosses_the_wire
class Doubt(NamedTuple):
    """Why a process that nothing ties to a target is named all the same."""

    why: str
    subject: Subject | None = None  # whose it may be


@crosses_the_wire
class HostRules(NamedTuple):
    """How far a run may go on one host. The defaults are those of a cleanup that a person asked for."""

    enforce: bool = True  # if not, the verdicts are only reported
    unattended: bool = False  # nobody asked, so the host's pause file counts
    kill_strays: bool = False
    youngest: float = math.inf  # what started after this is spared
    exempt_uids: Sequence[int] = ()
    exempt_gids: Sequence[int] = ()
    exempt_commands: Sequence[str] = ()  # shell patterns, for a program's name or a whole command line
    exempt_processes: frozenset[Identity] = frozenset()  # those that one of the site's rules matched
    held_back_uids: Sequence[int] = ()  # they have more orphaned jobs than a sweep may end
    has_exempt_rules: bool = False  # they can speak only for processes that the first survey saw
    in_use: frozenset[Identity] = frozenset()  # something that is not being ended is connected to them
    doubts: Mapping[Identity, Doubt] = {}
    # For a look that follows a Plan: what the Plan spared, and the rest of what it saw and left alive.
    spared: frozenset[Identity] = frozenset()
    unplanned: frozenset[Identity] | None = None


@crosses_the_wire
class Rules(NamedTuple):
    targets: Mapping[Subject, Target] = {}
    min_uid: int = 1000
    by_host: Mapping[str, HostRules] = {}
    other_hosts: HostRules = HostRules()
    names_strays: bool = True  # name the strays of the targets' owners
    job_unidentified: bool = False  # a job is gone and history has missed it, so any detached process may be its own
    people: frozenset[int] = frozenset()  # those in HIGH_SYSTEM_UIDS who can log in
    jobs_run_in_logins: bool = (
        False  # as the `local` scheduler's do, so a login above a process says nothing against it
    )

    def on(self, host: str) -> HostRules:
        """The rules for one host."""
        return self.by_host.get(host, self.other_hosts)

    def with_host_rules(self, more: Mapping[str, HostRules]) -> Rules:
        """With these in place of the hosts' present rules."""
        return self._replace(by_host={**self.by_host, **more})

    @property
    def earliest(self) -> dict[Subject, float]:
        """When each target began, where that is known."""
        return {subject: target.earliest for subject, target in self.targets.items() if target.earliest > -math.inf}

    @property
    def owners(self) -> dict[int | None, float]:
        """The targets' owners, each with the time from which a process is young enough to be a target's."""
        since: dict[int | None, float] = {}
        for target in self.targets.values():
            since[target.uid] = min(target.earliest, since.get(target.uid, math.inf))
        return since

    def is_ordinary(self, uid: int) -> bool:
        """Whether a uid is a person's, and not a system account's."""
        return uid >= self.min_uid and (uid not in HIGH_SYSTEM_UIDS or uid in self.people)
