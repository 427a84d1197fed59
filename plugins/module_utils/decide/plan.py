# SPDX-License-Identifier: GPL-3.0-or-later
"""`decide`: from an Observation and Rules to a Plan. The package's own docstring has a worked example."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from . import servers
from .evidence import RememberedProcess
from .observation import File, Observation
from .rules import Rules
from .tracing import Trace, trace
from .verdicts import Finding, Verdict, judge

# For how many seconds after a survey a session's id is taken to mean the same session.
_SESSION_LIFE = 120


class Plan(NamedTuple):
    """What is to be ended and why, with all that this was decided from."""

    observation: Observation
    rules: Rules
    trace: Trace
    findings: Mapping[str, Sequence[Finding]]  # by host

    def to_end(self, host: str) -> list[Finding]:
        """The processes that are to be ended on a host."""
        return [finding for finding in self.findings.get(host, ()) if finding.to_end]

    def files(self, host: str) -> frozenset[File]:
        """What is to be removed on a host once its processes are gone."""
        rules = self.rules.on(host)
        if not rules.enforce or (rules.unattended and self.observation.snapshots[host].paused):
            return frozenset()
        own = {(finding.process.uid, path) for finding in self.to_end(host) for path in finding.process.files}
        return self.observation.files.get(host, frozenset()) | own

    def members(self, host: str) -> list[RememberedProcess]:
        """A host's members, for a later look. Their evidence stays as firm or as weak as it was."""
        boot_id = self.observation.snapshots[host].boot_id
        members = [
            RememberedProcess(
                finding.process.pid, finding.process.start, finding.process.uid, finding.evidence, boot_id
            )
            for finding in self.findings.get(host, ())
            if finding.evidence and (finding.to_end or finding.verdict is Verdict.MEMBER)
        ]
        return [*self._dead_leaders(host, members), *members]

    def _dead_leaders(self, host: str, members: Sequence[RememberedProcess]) -> list[RememberedProcess]:
        """A session that holds nothing but members was the job's, and so are the orphans yet to be born in it."""
        if not members:
            return []
        by_pid = {member.pid: member for member in members}
        processes = self.observation.snapshots[host].processes
        not_ours = {0, *(each.pid for each in processes), *(each.sid for each in processes if each.pid not in by_pid)}
        oldest = {
            each.sid: by_pid[each.pid]
            for each in sorted(processes, key=lambda each: -each.start)
            if each.sid not in not_ours
        }
        until = self.observation.snapshots[host].taken + _SESSION_LIFE
        return [member._replace(pid=sid, until=until) for sid, member in oldest.items()]

    def carried_over(self) -> Observation:
        """What a later look must know, since ending a job destroys the evidence that this Plan rests on."""
        observation = self.observation.with_remembered({host: self.members(host) for host in self.findings})
        observation = observation.with_files({host: sorted(self.files(host)) for host in self.findings})
        return observation._replace(links=self.trace.links, connections={})

    def to_store(self) -> Observation:
        """The same for another run. A member of several jobs is left out, since one of them may turn out to live on."""
        known = self.carried_over()
        remembered = dict(known.remembered)
        for host in self.findings:
            traced = self.trace.processes[host]
            members = [finding.process for finding in self.to_end(host)]
            shared = [each for each in members if len(self.rules.targets.keys() & traced[each.pid].runs) > 1]
            pids = {pid for each in shared for pid in (each.pid, each.sid)}
            remembered[host] = [entry for entry in remembered[host] if entry.pid not in pids]
        return known._replace(remembered=remembered)

    def binding_rules(self) -> Rules:
        """The rules for a later look, under which what this Plan spared stays spared."""
        by_host = {}
        for host, findings in self.findings.items():
            spared = {finding.process.identity for finding in findings if finding.verdict is Verdict.SPARED}
            doubts = self.rules.on(host).doubts
            by_host[host] = self.rules.on(host)._replace(spared=self.rules.on(host).spared | (spared - doubts.keys()))
        return self.rules.with_host_rules(by_host)


def decide(observation: Observation, rules: Rules, traced: Trace | None = None) -> Plan:
    """Trace the evidence, and judge every process of every host.

    `traced` saves the work if the caller has already traced this very observation.
    """
    if traced is None or rules.earliest:
        traced = trace(observation, rules.earliest)
    while True:
        plan = _judged(observation, rules, traced)
        # Sparing a server spares its descendants, and they may be the clients of another.
        in_use = servers.in_use(observation, traced, plan.findings)
        if not in_use:
            return plan
        by_host = {host: rules.on(host)._replace(in_use=rules.on(host).in_use | some) for host, some in in_use.items()}
        rules = rules.with_host_rules(by_host)


def _judged(observation: Observation, rules: Rules, traced: Trace) -> Plan:
    owners = rules.owners  # there may be a hundred thousand targets, so this is not done for each host
    findings = {
        host: judge(host, observation.snapshots[host], traced.processes[host], rules, owners)
        for host in observation.hosts
    }
    return Plan(observation, rules, traced, findings)
