# SPDX-License-Identifier: GPL-3.0-or-later
"""Carry out this host's part of a Plan: decide afresh, signal, and look again until no member is left."""

from __future__ import annotations

import signal
import time
from collections.abc import Iterable, Sequence
from typing import Any

from ..decide import codec
from ..decide.guards import UNPLANNED
from ..decide.outcome import KILL_TIME, Fate, HostPlan, HostResult, Outcome, Removal, signal_entry
from ..decide.plan import Plan, decide
from ..decide.snapshot import Identity, Snapshot, Traits
from ..decide.verdicts import Finding
from ..errors import JobwardenError
from . import proc, signals
from .survey import survey

# A process that hands over to a child can slip through a scan, so a scan in which anything vanished is repeated.
_RESTLESS_SCANS = 5


def reap(plan: dict[str, Any]) -> dict[str, Any]:
    """The handler's `reap` operation: from a HostPlan to a HostResult."""
    part: HostPlan = codec.decode(plan)
    # A request can wait in a frozen sshd long after its sender has given up, and its job's id has come back.
    if proc.boot_id() != part.boot_id or proc.uptime() > part.expires:
        raise JobwardenError("it rebooted or stalled after its survey, so nothing was signalled")
    return codec.encode(_Reaper(part).run())


class _Reaper:
    def __init__(self, part: HostPlan) -> None:
        self.part, self.host = part, part.host
        self.earlier = part.earlier
        self.signalled: dict[Identity, Outcome] = {}
        self.refused: set[Identity] = set()  # we may not signal them
        self.detached_groups: set[int] = set()
        self.notes: set[str] = set()

    def run(self) -> HostResult:
        plan = self._end_members()
        snapshot = plan.observation.snapshots[self.host]
        removals: Sequence[Removal] = ()
        if files := plan.files(self.host):
            from . import mpi_files

            removals = mpi_files.remove(sorted(files), snapshot)
        given = self.part.earlier.links
        return HostResult(
            outcomes=list(map(_without_traits, self._outcomes(plan.findings[self.host]))),
            removals=removals,
            links={link: passed_on for link, passed_on in plan.trace.links.items() if passed_on != given.get(link)},
            supervisors=[process for process in snapshot.processes if process.traits.supervises],
            notes=sorted(self.notes),
            has_newcomers=self._has_newcomers(plan),
            look_again=any(finding.why == UNPLANNED.reason for finding in plan.findings[self.host]),
        )

    def _has_newcomers(self, plan: Plan) -> bool:
        """A job may have started more between the survey and its delete, which ended the ssh that showed it."""
        seen, traced = self.part.rules.on(self.host).unplanned or (), plan.trace.processes[self.host]
        return any(
            each.process.traits.origin and each.process.identity not in seen and not traced[each.process.pid].evidence
            for each in plan.findings[self.host]
        )

    def _end_members(self) -> Plan:
        """TERM, the grace, and KILL until a scan finds no member. Returns that last scan."""
        plan = self._scan()
        kill_at = time.monotonic() + self.part.grace  # only now: a scan of a busy host can take longer than the grace
        empty_scans, has_killed = 0, False
        stopped: list[int] = []
        while True:
            members = [each for each in plan.to_end(self.host) if each.process.identity not in self.refused]
            now = time.monotonic()
            # Even with no grace, TERM comes first.
            is_time_to_kill = now >= kill_at and bool(self.signalled or self.detached_groups)
            # However late a slow scan has made us, KILL is tried once.
            gives_up = now >= kill_at + KILL_TIME and (has_killed or not is_time_to_kill)
            if not gives_up:
                self._signal(members, signal.SIGKILL if is_time_to_kill else signal.SIGTERM)
                has_killed = is_time_to_kill
            _continue(stopped)
            self._note_detached_groups(plan, members)
            empty_scans = 0 if members else empty_scans + 1
            if gives_up or self._is_clean(plan, empty_scans):
                return plan
            waited_for = [each.process.identity for each in members if each.process.identity not in self.refused]
            signals.wait(waited_for, 1 if is_time_to_kill else kill_at - now)
            stopped = self._stop_detached_groups(must=is_time_to_kill or not members)
            plan = self._scan()

    def _scan(self) -> Plan:
        part = self.part
        uids = {target.uid for target in part.rules.targets.values() if target.uid is not None}
        pids = {entry.pid for entry in self.earlier.remembered.get(self.host, ())}
        pids.update(pid for pid, _ in part.rules.on(self.host).doubts)
        snapshot = survey(uids, part.clusters, with_files=True, pids=pids)._replace(booted=part.booted)
        plan = decide(self.earlier.with_snapshots({self.host: snapshot}), part.rules)
        self.earlier = plan.carried_over()
        return plan

    def _is_clean(self, plan: Plan, empty_scans: int) -> bool:
        if empty_scans == 0:
            return False
        has_vanished = plan.observation.snapshots[self.host].vanished
        return empty_scans >= _RESTLESS_SCANS or not (has_vanished or self.detached_groups)

    # A member may hand over to a child faster than a scan can read it. But its children stay in its process group, and
    # a whole group can be stopped at once. The next scan then judges what is in it.

    def _note_detached_groups(self, plan: Plan, members: Sequence[Finding]) -> None:
        """Keep the groups that still exist, in sessions that have lost their leader and hold nothing but members."""
        snapshot = plan.observation.snapshots[self.host]
        others = _other_sessions(snapshot, {each.process.pid for each in members})
        self.detached_groups.update(each.process.group for each in members if each.process.sid not in others)
        self.detached_groups -= {each.group for each in snapshot.processes if each.sid in others}
        self.detached_groups = {
            group for group in self.detached_groups if group > 1 and signals.send_to_group(group, 0)
        }

    def _stop_detached_groups(self, must: bool) -> list[int]:
        """During the grace, members that can be seen are left to run."""
        return [group for group in self.detached_groups if must and signals.send_to_group(group, signal.SIGSTOP)]

    def _signal(self, members: Sequence[Finding], number: signal.Signals) -> None:
        name = number.name.removeprefix("SIG")
        entries = []
        for member in members:
            identity = member.process.identity
            outcome = self.signalled.get(identity) or Outcome(member, Fate.ENDED)
            had_it = name in dict(outcome.signals)
            if had_it and number == signal.SIGTERM:
                continue
            if self._send(identity, number) and not had_it:
                self.signalled[identity] = outcome._replace(signals=(*outcome.signals, (name, proc.uptime())))
                entries.append({**self.part.log_fields, **signal_entry(member, name, self.part.rules.targets)})
        self._log(entries)

    def _send(self, identity: Identity, number: signal.Signals) -> bool:
        # A stopped process does not act on TERM until it is continued.
        numbers = [number, signal.SIGCONT] if number == signal.SIGTERM else [number]
        try:
            return signals.send(*identity, *numbers)
        except PermissionError:
            self.refused.add(identity)
            return False

    def _log(self, entries: Sequence[dict[str, object]]) -> None:
        """The head logs signals too, but only if it lives to get our reply."""
        from . import audit

        try:
            audit.append("signals", entries)
        except JobwardenError as error:
            self.notes.add(str(error))

    def _outcomes(self, findings: Sequence[Finding]) -> list[Outcome]:
        """From the last scan and the signals. Only the kernel can say that a signalled process is gone."""
        outcomes = {
            each.process.identity: Outcome(each, Fate.SURVIVED if each.to_end else Fate.LEFT) for each in findings
        }
        for (pid, start), outcome in self.signalled.items():
            if proc.start_time(pid) == start:
                last_seen = outcomes.get((pid, start), outcome).finding.process
                outcome = Outcome(outcome.finding._replace(process=last_seen), Fate.SURVIVED, outcome.signals)
            outcomes[pid, start] = outcome
        return list(outcomes.values())


def _other_sessions(snapshot: Snapshot, members: set[int]) -> set[int]:
    """The sessions that have a live leader, or any live process that is no member."""
    alive = [process for process in snapshot.processes if not process.is_dead]
    return {0, 1, *(each.sid for each in alive if each.pid == each.sid or each.pid not in members)}


def _continue(groups: Iterable[int]) -> None:
    for group in groups:
        signals.send_to_group(group, signal.SIGCONT)


def _without_traits(outcome: Outcome) -> Outcome:
    """A report needs no traits, and they are most of a process's size."""
    process = outcome.finding.process._replace(traits=Traits(), files=())
    return outcome._replace(finding=outcome.finding._replace(process=process))
