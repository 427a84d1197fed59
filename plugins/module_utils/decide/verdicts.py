# SPDX-License-Identifier: GPL-3.0-or-later
"""The verdict on each process of one host: its evidence on one side, and the guards on the other."""

from __future__ import annotations

import enum
import math
from collections.abc import Mapping
from typing import NamedTuple

from . import guards
from .codec import crosses_the_wire
from .evidence import SENTENCES, Evidence, Kind, ProcessEvidence, Protection
from .exemptions import exempt_processes
from .guards import HostFacts, Match
from .rules import Rules
from .runs import Run
from .snapshot import Process, Role, Snapshot
from .subjects import MpiLaunch, Strays, Subject

_SCHEDULERS_AND_SYSTEMS = (Role.SUPERVISOR, Role.DAEMON)


@crosses_the_wire
class Verdict(str, enum.Enum):
    MEMBER = "member"  # evidence ties it to a target, and no guard objects
    SPARED = "spared"  # it is or may be a target's, and a guard objects
    STRAY = "stray"  # nothing ties it to a job or a login
    UNREAD = "unread"  # its environment could not be read


@crosses_the_wire
class Finding(NamedTuple):
    """The verdict on one process. A process without a finding is known to have nothing to do with the targets."""

    process: Process
    verdict: Verdict
    why: str
    subject: Subject | None = None
    evidence: Evidence | None = None
    to_end: bool = False

    @property
    def run(self) -> Run | None:
        """Its job, if its subject is one."""
        return self.subject if isinstance(self.subject, Run) else None


def judge(
    host: str,
    snapshot: Snapshot,
    traced: Mapping[int, ProcessEvidence],
    rules: Rules,
    owners: Mapping[int | None, float],
) -> list[Finding]:
    """A finding for each process of one host that is, or may be, a target's."""
    members: set[int] = set()
    host_rules = rules.on(host)
    facts = HostFacts(
        snapshot, host_rules, _supervised_since(snapshot), exempt_processes(snapshot, host_rules), members
    )
    findings = []
    for process in snapshot.oldest_first():
        if not may_be_judged(process):
            continue
        found = traced[process.pid]
        if found.evidence:
            finding = _with_evidence(process, found, facts, rules)
        else:
            finding = _without_evidence(process, found, facts, rules, owners)
        if finding:
            findings.append(finding)
            if finding.verdict is Verdict.MEMBER:
                members.add(process.pid)
    return findings


def may_be_judged(process: Process) -> bool:
    """Pid 1, zombies, sshd and the scheduler's own processes get no verdict, so nothing ever signals them."""
    return process.pid != 1 and process.state not in "ZX" and process.traits.role not in _SCHEDULERS_AND_SYSTEMS


def is_stray(process: Process, found: ProcessEvidence, snapshot: Snapshot, rules: Rules) -> bool:
    """Whether a process is an ordinary user's, with no job, login, terminal or live starter to account for it."""
    if found.evidence or found.protected_because or found.terminal or found.has_live_starter:
        return False
    return rules.is_ordinary(process.uid) and not process.traits.unread and process.pid not in snapshot.own


def _with_evidence(process: Process, found: ProcessEvidence, facts: HostFacts, rules: Rules) -> Finding | None:
    ties = [each for each in found.evidence if each.subject in rules.targets]
    if len(found.evidence) > 1:  # a job or a launch accounts for it, so it is no stray even if its parent is
        ties = [each for each in ties if not isinstance(each.subject, Strays)]
    if not ties:
        if doubt := facts.rules.doubts.get(process.identity):
            return Finding(process, Verdict.SPARED, doubt.why, doubt.subject)
        return _of_another_job(process, found, rules)
    matches = [Match(process, found, each, rules.targets[each.subject], facts, rules) for each in ties]
    if objection := guards.objection(matches):
        return Finding(process, Verdict.SPARED, objection, ties[0].subject, ties[0])
    return _unopposed(process, ties[0], facts)


def _unopposed(process: Process, evidence: Evidence, facts: HostFacts) -> Finding:
    subject = evidence.subject
    if isinstance(subject, Strays):
        to_end = facts.rules.enforce and facts.rules.kill_strays
        return Finding(process, Verdict.STRAY, SENTENCES[Kind.UNACCOUNTED], subject, evidence, to_end)
    kind = Kind.LAUNCHER_GONE if isinstance(subject, MpiLaunch) else evidence.kind
    return Finding(process, Verdict.MEMBER, SENTENCES[kind], subject, evidence, facts.rules.enforce)


def _of_another_job(process: Process, found: ProcessEvidence, rules: Rules) -> Finding | None:
    """A process of another job is named only if it has a target's variables, or may be an unidentified job's."""
    for run in process.traits.named_jobs:
        if run in rules.targets and found.runs:
            return Finding(process, Verdict.SPARED, f"belongs to {guards.describe(found.runs[0])}", run)
    is_by_birth = all(each.chain[-1].kind in (Kind.SSH_ORIGIN, Kind.SCHEDULER_ORIGIN) for each in found.evidence)
    if rules.job_unidentified and is_by_birth and not process.traits.named_jobs:
        return Finding(process, Verdict.SPARED, f"may belong to {guards.describe(found.runs[0])}")
    return None


def _without_evidence(
    process: Process, found: ProcessEvidence, facts: HostFacts, rules: Rules, owners: Mapping[int | None, float]
) -> Finding | None:
    snapshot = facts.snapshot
    if doubt := facts.rules.doubts.get(process.identity):
        return Finding(process, Verdict.SPARED, doubt.why, doubt.subject)
    may_be_anyones = rules.job_unidentified and rules.is_ordinary(process.uid)
    if not may_be_anyones and snapshot.born(process) < owners.get(process.uid, math.inf):
        return None
    if process.traits.unread:
        return Finding(
            process, Verdict.UNREAD, "it hangs as it exits" if process.stuck else "reading its environment blocked"
        )
    return _unaccounted(process, found, snapshot, rules) if rules.names_strays else None


def _unaccounted(process: Process, found: ProcessEvidence, snapshot: Snapshot, rules: Rules) -> Finding | None:
    """A process that is young enough to be a target's is named, unless it is known to be a person's."""
    if found.in_launch or process.traits.role == Role.LAUNCHER:
        found = found._replace(has_live_starter=False)  # an sshd above its daemons is how a job's launch looks too
    if is_stray(process, found, snapshot, rules):
        return Finding(process, Verdict.STRAY, SENTENCES[Kind.UNACCOUNTED])
    if found.protected_because is Protection.MULTIPLEXER:
        return Finding(process, Verdict.SPARED, found.protected_because.value)
    if found.terminal or found.protected_because or process.pid in snapshot.own or not rules.is_ordinary(process.uid):
        return None
    return Finding(process, Verdict.SPARED, f"nothing ties it to the job; {_starter(process)} started it")


def _starter(process: Process) -> str:
    origin = process.traits.origin
    return f"an ssh from {origin.source}" if origin and origin.source else "a service"


def _supervised_since(snapshot: Snapshot) -> dict[Subject, int]:
    since: dict[Subject, int] = {}
    for process in snapshot.processes:
        if run := process.traits.supervises:
            since[run] = min(process.start, since.get(run, process.start))
    return since
