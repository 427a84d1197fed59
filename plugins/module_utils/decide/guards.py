# SPDX-License-Identifier: GPL-3.0-or-later
"""The guards: every reason to spare a process that evidence ties to a target, in the order in which they are asked.

docs/safety.md lists the same table, and a test keeps the two alike.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Mapping, Sequence
from typing import NamedTuple

from .evidence import Evidence, Kind, ProcessEvidence, Protection
from .exemptions import Exemption
from .rules import HostRules, Rules, Target
from .runs import Run
from .snapshot import Process, Snapshot
from .subjects import Strays, Subject


class HostFacts(NamedTuple):
    """What the guards know about the host that is being judged."""

    snapshot: Snapshot
    rules: HostRules
    supervised_since: Mapping[Subject, int]  # the start of each job's oldest live supervisor here
    exempt: Mapping[int, Exemption]
    members: Container[int]  # the pids that have passed the guards so far; parents are judged first


class Match(NamedTuple):
    """A process, and the evidence that ties it to one target."""

    process: Process
    found: ProcessEvidence
    evidence: Evidence
    target: Target
    host: HostFacts
    rules: Rules

    @property
    def is_in_jobs_cgroup(self) -> bool:
        """Then it is the job's whatever its uid, as far as jobwarden's own user may signal it."""
        return self.found.tracked_by is Kind.CGROUP and self.host.snapshot.uid in (0, self.process.uid)

    @property
    def rival(self) -> str:
        """Another job that it is tied to. Variables that the target itself was started with are excused."""
        for other in self.found.evidence:
            run = other.subject
            if (
                isinstance(run, Run)
                and run not in self.rules.targets
                and (other.firm or run not in self.target.inherited)
            ):
                return describe(run)
        return ""


class Guard(NamedTuple):
    name: str
    objects: Callable[[Match], bool]
    reason: str  # for the report; it may quote the Match


def _protection(name: str, protection: Protection) -> Guard:
    return Guard(name, lambda match: match.found.protected_because is protection, protection.value)


def _exemption(name: str, exemption: Exemption, reason: str) -> Guard:
    return Guard(name, lambda match: match.host.exempt.get(match.process.pid) is exemption, reason)


def _is_jobwarden(match: Match) -> bool:
    return match.process.pid in match.host.snapshot.own


def _has_rival(match: Match) -> bool:
    return bool(match.rival)


def _has_live_supervisor(match: Match) -> bool:
    supervised_since = match.host.supervised_since.get(match.target.subject, math.inf)
    return not match.target.deleted and match.process.start >= supervised_since


def _is_of_later_run(match: Match) -> bool:
    process, target = match.process, match.target
    if target.restart is not None and process.traits.restart > target.restart:
        return True
    return match.host.snapshot.born(process) > target.latest and process.ppid not in match.host.members


def _has_unknown_owner(match: Match) -> bool:
    return match.target.uid is None and not match.is_in_jobs_cgroup


def _has_another_uid(match: Match) -> bool:
    return match.process.uid != match.target.uid and not match.is_in_jobs_cgroup


def _is_system_account(match: Match) -> bool:
    return not match.evidence.firm and not match.rules.is_ordinary(match.process.uid)


def _is_service(match: Match) -> bool:
    return not match.evidence.firm and match.process.traits.service


def _is_on_terminal(match: Match) -> bool:
    return not match.evidence.firm and match.found.terminal


def _has_live_starter(match: Match) -> bool:
    """An MPI's daemons have an sshd above them too, but its launcher gave them the variables."""
    found = match.found
    is_mpi = found.in_launch or match.process.traits.is_rank
    return found.has_only_variables and found.has_live_starter and not (is_mpi or match.rules.jobs_run_in_logins)


def _is_paused(match: Match) -> bool:
    return match.host.rules.unattended and match.host.snapshot.paused


def _is_too_young(match: Match) -> bool:
    """An orphan that keeps handing over to a child is always young, so the age of its job's end counts for it."""
    process, rules = match.process, match.host.rules
    is_a_members_copy = process.forked or process.ppid in match.host.members
    if is_a_members_copy and match.target.over_by <= rules.youngest and not rules.has_exempt_rules:
        return False
    return match.host.snapshot.born(process) > rules.youngest


def _is_held_back(match: Match) -> bool:
    return match.target.uid in match.host.rules.held_back_uids


def _was_spared(match: Match) -> bool:
    return match.process.identity in match.host.rules.spared


def _was_not_planned(match: Match) -> bool:
    process, rules = match.process, match.host.rules
    if rules.unplanned is None or (isinstance(match.target.subject, Strays) and not rules.kill_strays):
        return False
    # Only a Plan has the history that tells a job's own variables from those that have outlived it.
    is_stranger = not (process.forked or process.ppid in match.host.members)
    came_by_ssh = process.traits.origin is not None and bool(process.traits.origin.source)
    is_after_the_job = match.host.snapshot.born(process) > match.target.over_by
    if is_stranger and match.found.has_only_variables and (came_by_ssh or is_after_the_job):
        return True
    return process.identity in rules.unplanned


UNPLANNED = Guard("not in the plan", _was_not_planned, "its evidence appeared after the plan was made")

GUARDS = (
    Guard("jobwarden", _is_jobwarden, "jobwarden runs in it"),
    _protection("login", Protection.LOGIN),
    _protection("multiplexer", Protection.MULTIPLEXER),
    _protection("shared ssh", Protection.SHARED_SSH),
    _protection("prolog or epilog", Protection.HOOK),
    _protection("older than the job", Protection.TOO_OLD),
    _protection("started by a person or a service", Protection.TERMINAL_OR_SERVICE),
    _protection("launcher unknown", Protection.LAUNCHER_UNKNOWN),
    _protection("terminal session", Protection.TERMINAL_SESSION),
    _protection("live login", Protection.LIVE_LOGIN),
    _protection("another's ssh", Protection.ANOTHERS_SSH),
    _protection("a person's ssh", Protection.PERSONS_SSH),
    _protection("after the job", Protection.AFTER_THE_JOB),
    _protection("live job", Protection.LIVE_JOB),
    Guard("another job", _has_rival, "also claimed by {match.rival}"),
    Guard("live supervisor", _has_live_supervisor, "the job's shepherd or step daemon is alive"),
    Guard("later run", _is_of_later_run, "may belong to a later run of the job"),
    Guard("unknown owner", _has_unknown_owner, "the job's owner is not known"),
    Guard("another user", _has_another_uid, "runs as uid {match.process.uid}, not as the job's owner"),
    Guard("system account", _is_system_account, "only variables tie this system account's process to the job"),
    Guard("service", _is_service, "only variables tie this service to the job"),
    Guard("terminal", _is_on_terminal, "only variables tie this terminal's process to the job"),
    Guard(
        "live starter", _has_live_starter, "only variables tie it to the job, and a live login or service started it"
    ),
    _exemption("in use", Exemption.IN_USE, "in use: a live job or login is connected to it"),
    Guard("pause", _is_paused, "this host has a pause file"),
    _exemption("exempt user", Exemption.USER, "its user is exempt"),
    _exemption("exempt group", Exemption.GROUP, "its group is exempt"),
    _exemption("exempt command", Exemption.COMMAND, "its command is exempt"),
    _exemption("exempt rule", Exemption.RULE, "a rule exempts it"),
    Guard("too young", _is_too_young, "younger than min_age"),
    Guard("too many jobs", _is_held_back, "its owner has more orphaned jobs than max_jobs"),
    Guard("spared by the plan", _was_spared, "the plan spared it"),
    UNPLANNED,
)


def objection(matches: Sequence[Match]) -> str:
    """The reason of the first guard that objects to any of a process's matches. Empty if none does."""
    for guard in GUARDS:
        for match in matches:
            if guard.objects(match):
                return guard.reason.format(match=match)
    return ""


def describe(run: Run) -> str:
    """A job that is not a target, for a reason in a report."""
    cluster = f" of {run.cluster}" if run.cluster else ""
    return f"{run.scheduler} job {run}{cluster}"
