# SPDX-License-Identifier: GPL-3.0-or-later
"""End the members on this host, and look again until none is left."""

from __future__ import annotations

import signal
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..decide import evidence, offers
from ..decide.evidence import Known
from ..decide.offers import Claim, Links
from ..decide.runs import Run
from ..decide.snapshot import Snapshot
from ..decide.verdicts import MEMBER, Case, Finding, judge
from ..errors import JobwardenError
from . import fork_chaser, proc, signals
from .survey import survey

# A process with hundreds of gigabytes takes many seconds to die.
KILL_TIME = 15
# One that hands over to a child can slip through a scan, so a scan in which anything vanished is repeated.
_RESTLESS_SCANS = 5

ENDED = "ended"
SURVIVED = "survived"
LEFT = "left"


class Outcome(NamedTuple):
    """A finding, and what came of it."""

    pid: int
    start: int
    uid: int
    command: str
    state: str
    cpu: float
    memory: int
    gpus: Sequence[str]
    verdict: str
    why: str
    run: Run | None
    result: str
    signals: Sequence[tuple[str, float]] = ()  # each name, with the host's uptime when it was first sent

    @classmethod
    def of(cls, finding: Finding, result: str) -> Outcome:
        p = finding.process
        return cls(p.pid, p.start, p.uid, p.command, p.state, p.cpu, p.memory, p.gpus, *finding[1:], result)

    @classmethod
    def decode(cls, data: Sequence[Any]) -> Outcome:
        return cls._make((*data[:10], Run(*data[10]) if data[10] else None, *data[11:]))


def reap(
    case: Sequence[Any],
    links: Mapping[str, Sequence[Sequence[Any]]],
    known: Sequence[Sequence[Any]],
    files: Sequence[tuple[int, str]],
    clusters: Mapping[str, Sequence[str]],
    boot_id: str,
    booted: float,
    expires: float,
    grace: float,
    who: str,
) -> dict[str, Any]:
    """`booted` is by the head's clock, and `expires` is an uptime of this host."""
    # A request can wait in a frozen sshd long after its sender has given up, and its job's id has come back.
    if proc.boot_id() != boot_id or proc.uptime() > expires:
        raise JobwardenError("it rebooted or stalled after its survey, so nothing was signalled")
    given = offers.decode(links)
    reaper = _Reaper(Case.decode(case), given, list(map(Known.decode, known)), clusters, booted, who)
    reaper.files.update((uid, path) for uid, path in files)
    snapshot, outcomes = reaper.run(grace)
    removed: list[tuple[int, str, str]] = []
    if reaper.files and not (snapshot.paused and reaper.case.exemptions is not None):
        from . import mpi_files

        removed = mpi_files.remove(sorted(reaper.files), snapshot)
    fresh = {link: some for link, some in reaper.links.items() if some != given.get(link)}
    kept = [process.traits.supervises for process in snapshot.processes if process.traits.supervises]
    return {"outcomes": outcomes, "links": fresh, "files": removed, "kept": kept, "warnings": sorted(reaper.warnings)}


class _Reaper:
    def __init__(
        self,
        case: Case,
        links: Links,
        known: list[Known],
        clusters: Mapping[str, Sequence[str]],
        booted: float,
        who: str,
    ) -> None:
        self.case, self.links, self.clusters, self.booted, self.who = case, links, clusters, booted, who
        self.known = {entry.pid: entry for entry in known}
        self.files: set[tuple[int, str]] = set()
        self.signalled: dict[tuple[int, int], Outcome] = {}
        self.halted: set[tuple[int, int]] = set()
        self.refused: set[tuple[int, int]] = set()
        self.warnings: set[str] = set()

    def run(self, grace: float) -> tuple[Snapshot, list[Outcome]]:
        kill_at = time.monotonic() + grace
        restless, first = 0, True
        while True:
            snapshot, findings = self._scan()
            members = [finding for finding in findings if finding.verdict == MEMBER]
            reachable = [member for member in members if _identity(member) not in self.refused]
            for identity in self.halted.difference(map(_identity, members)):
                signals.send(*identity, signal.SIGCONT)
            self.halted.clear()
            now = time.monotonic()
            if not reachable:
                restless += 1
                if not snapshot.vanished or restless == _RESTLESS_SCANS:
                    break
            elif now > kill_at + KILL_TIME:
                break
            else:
                restless = 0
                # Even with no grace, TERM comes first.
                polite, first = now < kill_at or first, False
                self._signal(reachable, signal.SIGTERM if polite else signal.SIGKILL)
                waited_for = [_identity(member) for member in reachable if _identity(member) not in self.refused]
                signals.wait(waited_for, kill_at - now if polite else 1)
                if not polite:
                    self._halt(snapshot, [member for member in reachable if _identity(member) not in self.signalled])

        alive = {_identity(finding) for finding in members}
        outcomes = [Outcome.of(finding, LEFT) for finding in findings if finding.verdict != MEMBER]
        for member in members:
            earlier = self.signalled.get(_identity(member))
            outcomes.append(Outcome.of(member, SURVIVED)._replace(signals=earlier.signals if earlier else ()))
        for (pid, start), outcome in self.signalled.items():
            if (pid, start) not in alive:  # a guard may have come to object, so absence from the scan is no proof
                outcomes.append(outcome._replace(result=SURVIVED) if proc.start_time(pid) == start else outcome)
        return snapshot, outcomes

    def _scan(self) -> tuple[Snapshot, list[Finding]]:
        uids = {target.uid for target in self.case.targets.values() if target.uid is not None}
        snapshot = survey(uids, self.clusters, with_files=True, pids=self.known)._replace(booted=self.booted)
        standings, self.links = evidence.trace(
            {"": snapshot}, self.links, {"": [*self.known.values()]}, self.case.earliest
        )
        findings = judge(snapshot, standings[""], self.case)
        self.known.update({entry.pid: entry for entry in remember(snapshot, findings)})
        self.files.update(litter_of(findings))
        return snapshot, findings

    def _halt(self, snapshot: Snapshot, escaped: Sequence[Finding]) -> None:
        """Members that were gone before their signal may live on in a child. Whatever we stop is judged next."""
        leaders = {process.pid for process in snapshot.processes}
        sessions = {(p.uid, p.sid) for p, *_ in escaped if p.sid > 1 and p.sid not in leaders}
        if sessions and (halted := fork_chaser.halt(sessions)):
            self.halted.add(halted)

    def _signal(self, members: Sequence[Finding], number: signal.Signals) -> None:
        name = number.name.removeprefix("SIG")
        entries = []
        for member in members:
            identity = _identity(member)
            outcome = self.signalled.get(identity) or Outcome.of(member, ENDED)
            again = name in dict(outcome.signals)
            if again and number == signal.SIGTERM:
                continue
            try:
                # A stopped process does not act on TERM until it is continued.
                sent = signals.send(*identity, number, *([signal.SIGCONT] if number == signal.SIGTERM else []))
            except PermissionError:
                self.refused.add(identity)
                continue
            if sent and not again:
                self.signalled[identity] = outcome._replace(signals=(*outcome.signals, (name, proc.uptime())))
                entries.append(log_entry(outcome, name, self.case, self.who))
        self._log(entries)

    def _log(self, entries: Sequence[Mapping[str, object]]) -> None:
        """The head logs signals too, but only if it lives to get our reply."""
        from . import audit

        try:
            audit.append("signals", entries)
        except JobwardenError as error:
            self.warnings.add(str(error))


def _identity(finding: Finding) -> tuple[int, int]:
    return finding.process.pid, finding.process.start


def remember(snapshot: Snapshot, findings: Sequence[Finding]) -> list[Known]:
    return [
        Known(process.pid, process.start, process.uid, Claim(run, why, True), snapshot.boot_id)
        for process, verdict, why, run in findings
        if verdict == MEMBER and run
    ]


def litter_of(findings: Sequence[Finding]) -> set[tuple[int, str]]:
    """The members' files, each with the uid that may remove it."""
    return {(process.uid, path) for process, verdict, *_ in findings if verdict == MEMBER for path in process.files}


def log_entry(outcome: Outcome, name: str, case: Case, who: str) -> dict[str, object]:
    assert outcome.run
    job = {"scheduler": outcome.run.scheduler, "job": case.targets[outcome.run].label}
    process = {"pid": outcome.pid, "start": outcome.start, "uid": outcome.uid, "command": outcome.command}
    return {"event": "signal", "who": who, **job, "signal": name, **process, "why": outcome.why}
