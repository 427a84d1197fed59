# SPDX-License-Identifier: GPL-3.0-or-later
"""May this process be ended? Pure functions: the evidence on one side, the guards on the other."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .evidence import CGROUP, Standing
from .offers import Claim
from .runs import Run
from .snapshot import Process, Role, Snapshot

MEMBER = "member"
STRAY = "stray"
SPARED = "spared"
UNREAD = "unread"  # no verdict: its environment could not be read

NO_EVIDENCE = "nothing ties it to a job or a login"

# systemd's dynamic users, Debian's global system accounts (Slurm's is one) and nobody.
_HIGH_SYSTEM_UIDS = range(61184, 65536)


class Target(NamedTuple):
    """A run whose processes are to be ended."""

    run: Run
    label: str  # its id as people write it
    uid: int | None  # None if the owner cannot be told, which ends nothing
    deleted: bool = False  # by us, so what its scheduler still tracks goes too
    earliest: float = -math.inf  # nothing of it started before this
    latest: float = math.inf  # what started after this belongs to a later run with the same id
    restart: int = 0  # so does what counts more requeues than this
    inherited: tuple[Run, ...] = ()  # other jobs whose variables it is known to have been started with

    @classmethod
    def decode(cls, data: Sequence[Any]) -> Target:
        run, label, uid, deleted, earliest, latest, restart, inherited = data
        times = float(earliest), float(latest)
        others = tuple(Run(*map(str, other)) for other in inherited)
        owner = None if uid is None else int(uid)
        return cls(Run(*map(str, run)), str(label), owner, bool(deleted), *times, int(restart), others)


class Exemptions(NamedTuple):
    """What a run that nobody asked for must leave alone, along with its descendants."""

    uids: Sequence[int] = ()
    gids: Sequence[int] = ()
    commands: Sequence[str] = ()  # shell patterns, for a program's name or a whole command line
    processes: Sequence[tuple[str, int, int]] = ()  # host name, pid and start of each that a rule matched

    def of(self, process: Process, hostname: str) -> str:
        if process.uid in self.uids:
            return "its user is exempt"
        if any(gid in self.gids for gid in process.traits.gids):
            return "its group is exempt"
        if self.commands:
            from fnmatch import fnmatchcase

            program = process.command.partition(" ")[0]
            spellings = process.command, program, program.rpartition("/")[2]
            if any(fnmatchcase(text, pattern) for text in spellings for pattern in self.commands):
                return "its command is exempt"
        return "a rule exempts it" if (hostname, process.pid, process.start) in self.processes else ""


class Case(NamedTuple):
    """What verdicts are made against. It travels to each node, which makes them afresh before it signals."""

    targets: Mapping[Run, Target]
    min_uid: int = 1000
    exemptions: Exemptions | None = None  # None only when a person asked, whom no pause file stops either
    youngest: float = math.inf  # what started after this is spared
    traceless: bool = False  # a job is gone and nothing names it, so any MPI launch with no job may be its own

    def encode(self) -> list[Any]:
        return [list(self.targets.values()), *self[1:]]

    @classmethod
    def decode(cls, data: Sequence[Any]) -> Case:
        targets, min_uid, exempt, *rest = data
        exemptions = exempt and Exemptions(exempt[0], exempt[1], exempt[2], [tuple(each) for each in exempt[3]])
        return cls({target.run: target for target in map(Target.decode, targets)}, min_uid, exemptions, *rest)

    @property
    def earliest(self) -> dict[Run, float]:
        return {run: target.earliest for run, target in self.targets.items() if target.earliest > -math.inf}

    def is_ordinary(self, uid: int) -> bool:
        return uid >= self.min_uid and uid not in _HIGH_SYSTEM_UIDS


class Finding(NamedTuple):
    process: Process
    verdict: str
    why: str
    run: Run | None = None


def judge(snapshot: Snapshot, standings: Mapping[int, Standing], case: Case) -> list[Finding]:
    """A finding for each process that matters to the case."""
    supervisors: dict[Run, int] = {}
    for process in snapshot.processes:
        if run := process.traits.supervises:
            supervisors[run] = min(process.start, supervisors.get(run, process.start))
    # Strays are those of the jobs' owners that are young enough to be the jobs'.
    since: dict[int | None, float] = {}
    for target in case.targets.values():
        since[target.uid] = min(target.earliest, since.get(target.uid, math.inf))

    findings = []
    exempt = _exempt(snapshot, case.exemptions) if case.exemptions and any(case.exemptions) else {}
    members: set[int] = set()
    for process in sorted(snapshot.processes, key=lambda process: (process.start, process.pid)):
        if process.state in "ZX" or process.pid == 1 or process.traits.role in (Role.SUPERVISOR, Role.DAEMON):
            continue
        standing = standings[process.pid]
        claims = [claim for claim in standing.claims if claim.run in case.targets]
        if claims:
            objections = [
                _objection(process, standing, claim, case, snapshot, supervisors, members) for claim in claims
            ]
            if objection := next(filter(None, objections), "") or _restraint(process, snapshot, case, exempt):
                findings.append(Finding(process, SPARED, objection, claims[0].run))
            else:
                members.add(process.pid)
                findings.append(Finding(process, MEMBER, claims[0].why, claims[0].run))
        elif standing.claims:
            if named := next((run for run in process.traits.names if run in case.targets), None):
                findings.append(Finding(process, SPARED, f"belongs to {_describe(standing.claims[0].run)}", named))
        elif case.traceless and (standing.launched or process.traits.role == Role.LAUNCHER):
            if is_stray(process, standing._replace(attended=False), snapshot, case):
                findings.append(Finding(process, STRAY, NO_EVIDENCE))
        elif snapshot.born(process) >= since.get(process.uid, math.inf):
            if process.traits.unread:
                findings.append(Finding(process, UNREAD, "reading its environment blocked"))
            elif is_stray(process, standing, snapshot, case):
                findings.append(Finding(process, STRAY, NO_EVIDENCE))
    return findings


def is_stray(process: Process, standing: Standing, snapshot: Snapshot, case: Case) -> bool:
    accounted_for = standing.claims or standing.shelter or standing.terminal or standing.attended
    return not (accounted_for or process.traits.unread or process.pid in snapshot.own) and case.is_ordinary(process.uid)


def _objection(
    process: Process,
    standing: Standing,
    claim: Claim,
    case: Case,
    snapshot: Snapshot,
    supervisors: Mapping[Run, int],
    members: set[int],
) -> str:
    """Why the process must not be ended on this claim; empty if no guard objects."""
    target = case.targets[claim.run]
    if process.pid in snapshot.own:
        return "jobwarden runs in it"
    if standing.shelter:
        return standing.shelter
    for other in standing.claims:
        if other.run not in case.targets and (other.firm or other.run not in target.inherited):
            return f"also claimed by {_describe(other.run)}"
    if not target.deleted and process.start >= supervisors.get(claim.run, math.inf):
        return "the job's shepherd or step daemon is alive"
    if process.traits.restart > target.restart or (
        snapshot.born(process) > target.latest and process.ppid not in members
    ):
        return "may belong to a later run of the job"
    if standing.anchor == CGROUP and snapshot.uid in (0, process.uid):
        return ""
    if target.uid is None:
        return "the job's owner is not known"
    if process.uid != target.uid:
        return f"runs as uid {process.uid}, not as the job's owner"
    if not claim.firm:
        if not case.is_ordinary(process.uid):
            return "only variables tie this system account's process to the job"
        if process.traits.service:
            return "only variables tie this service to the job"
        if standing.terminal:
            return "only variables tie this terminal's process to the job"
    return ""


def _exempt(snapshot: Snapshot, exemptions: Exemptions) -> dict[int, str]:
    reasons: dict[int, str] = {}
    uids = {process.pid: process.uid for process in snapshot.processes}
    for process in sorted(snapshot.processes, key=lambda process: (process.start, process.pid)):
        # Only within one user: exempting root or sshd must not exempt all that they start for others.
        inherits = uids.get(process.ppid) == process.uid
        reason = exemptions.of(process, snapshot.hostname) or (reasons.get(process.ppid) if inherits else "")
        if reason and process.traits.role != Role.DAEMON:
            reasons[process.pid] = reason
    return reasons


def _restraint(process: Process, snapshot: Snapshot, case: Case, exempt: Mapping[int, str]) -> str:
    if case.exemptions is not None and snapshot.paused:
        return "this host has a pause file"
    return exempt.get(process.pid) or ("younger than min_age" if snapshot.born(process) > case.youngest else "")


def _describe(run: Run) -> str:
    return f"{run.scheduler} job {run}" + (f" of {run.cluster}" if run.cluster else "")
