# SPDX-License-Identifier: GPL-3.0-or-later
"""The one way to end processes: send each host its part of a Plan, and gather what came of it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..decide import codec, link_evidence
from ..decide.observation import Observation
from ..decide.outcome import KILL_TIME, REMOVED, Fate, HostPlan, HostResult, Removal, signal_entry
from ..decide.plan import Plan
from ..decide.rules import Rules, Target
from ..decide.snapshot import Process
from ..decide.subjects import Subject
from ..decide.tracing import Trace, arriving_links, trace
from ..errors import HostError, JobwardenError
from ..hostlist import fold
from ..hosts.head import Head
from ..node import audit
from .observe import Observer

# A launcher can start more ranks while its job is being ended, which takes another round.
_MOST_ROUNDS = 5
_FEW_TARGETS = 100

# Adds to an observation what the births of its processes say, given the uids that were surveyed.
Explain = Callable[[Observation, Trace, Collection[int]], tuple[Observation, Trace]]


class Problem(NamedTuple):
    """Something that stands between a run and a verified success."""

    message: str
    host: str | None = None


class Results(NamedTuple):
    """What came of a Plan. The defaults are those of a Plan that was only reported."""

    hosts: Mapping[str, HostResult] = {}  # of those that acted and answered
    problems: Sequence[Problem] = ()
    unanswered: Sequence[str] = ()  # hosts that were told to act, and may have, but did not say so
    interrupted: bool = False
    outliving: Mapping[str, Sequence[Process]] = {}  # supervisors that stayed after their job's processes had gone
    previews: Mapping[str, Sequence[Removal]] = {}  # in a dry run, what each host would do with its files


def end(plan: Plan, hosts: Iterable[str], observer: Observer, grace: float, explain: Explain | None = None) -> Results:
    """Have these hosts carry out the plan. Whatever goes wrong is in the Results, so that what was done is reported."""
    ending = _Ending(observer, grace, explain)
    try:
        ending.carry_out(plan, [host for host in hosts if plan.rules.on(host).enforce])
    except KeyboardInterrupt:
        ending.note_interruption(plan)
    except JobwardenError as error:
        ending.problems.append(Problem(str(error)))
    return Results(dict(ending.results), ending.problems, sorted(ending.awaited), ending.interrupted)


def log(head: Head, entries: Sequence[Mapping[str, object]]) -> list[Problem]:
    """Log what has already been done. A failure is returned, so that it cannot hide the result."""
    try:
        if entries:
            head.call("audit", log="audit", entries=[{**head.log_fields, **entry} for entry in entries])
    except HostError as error:
        return [Problem(f"{error}. The result of this run is the only record on the head.")]
    return []


class _Ending:
    def __init__(self, observer: Observer, grace: float, explain: Explain | None) -> None:
        self.explain = explain
        self.observer, self.head, self.fleet, self.grace = observer, observer.head, observer.fleet, grace
        self.results: dict[str, HostResult] = {}
        self.problems: list[Problem] = []
        self.awaited: set[str] = set()
        self.interrupted = False

    def carry_out(self, plan: Plan, hosts: Sequence[str]) -> None:
        for round_number in range(_MOST_ROUNDS):
            replies = self._round(plan, hosts)
            links = link_evidence.merged(plan.trace.links, *(reply.links for reply in replies.values()))
            before, after = (link_evidence.belonging_to(each, plan.rules.targets) for each in (plan.trace.links, links))
            # The owner's other jobs may go on starting processes, so newcomers get only one more look.
            has_newcomers = round_number == 0 and any(reply.has_newcomers for reply in replies.values())
            if after == before and not has_newcomers and not any(reply.look_again for reply in replies.values()):
                return
            plan = self._look_again(plan, plan.carried_over()._replace(links=links), hosts)
        self.problems.append(Problem(f"new ranks were still being started after {_MOST_ROUNDS} rounds. Run again."))

    def _look_again(self, plan: Plan, known: Observation, hosts: Sequence[str]) -> Plan:
        uids = {target.uid for target in plan.rules.targets.values() if target.uid is not None}
        observation = self.observer.survey(known._replace(attributions={}), hosts, uids, with_files=True)
        traced = trace(observation)
        if self.explain:
            observation, traced = self.explain(observation, traced, uids)
        return self.observer.plan(observation, plan.binding_rules(), traced)

    def _round(self, plan: Plan, hosts: Sequence[str]) -> dict[str, HostResult]:
        replies: dict[str, HostResult] = {}

        def receive(host: str, reply: Any) -> None:
            replies[host] = codec.decode(reply)
            self.results[host] = _added(self.results.get(host), replies[host])
            self.awaited.discard(host)

        hosts = [host for host in hosts if host not in self.fleet.failures]
        requests = {part.host: {"operation": "reap", "plan": codec.encode(part)} for part in self._parts(plan, hosts)}
        self.awaited.update(hosts)
        try:
            self.fleet.ask(requests, self.grace + KILL_TIME, receive)
        except KeyboardInterrupt:
            self.head.transport.close()  # Ctrl-C has reached our ssh to the head too, so the log needs a new one
            raise
        finally:
            entries = [entry for host, reply in list(replies.items()) for entry in _log_entries(plan, host, reply)]
            self.problems += log(self.head, entries)
        return replies

    def _parts(self, plan: Plan, hosts: Sequence[str]) -> Iterable[HostPlan]:
        if not hosts:
            return
        known, rules, snapshots = plan.carried_over(), plan.binding_rules(), plan.observation.snapshots
        # A host gets the links that it is known to need, and those whose far end has not shown up anywhere yet.
        loose = link_evidence.belonging_to(known.links, rules.targets).difference(
            *map(arriving_links, snapshots.values())
        )
        waves = 1 + len(hosts) // self.fleet.fanout
        give_up = self.head.now() + waves * (self.fleet.deadline + self.grace + KILL_TIME)
        for host in hosts:
            snapshot = snapshots[host]
            links = loose | (arriving_links(snapshot) & known.links.keys())
            earlier = Observation(
                links={link: known.links[link] for link in links},
                remembered={host: known.remembered.get(host, ())},
                attributions={host: known.attributions.get(host, {})},
                files={host: plan.files(host)},
            )
            yield HostPlan(
                host=host,
                earlier=earlier,
                rules=_rules_for(host, plan, rules, links),
                clusters=self.observer.clusters,
                boot_id=snapshot.boot_id,
                booted=snapshot.booted,
                expires=give_up - snapshot.booted,
                grace=self.grace,
                log_fields=self.head.log_fields,
            )

    def note_interruption(self, plan: Plan) -> None:
        """Hosts that have their part go on without us, so the head's log at least says what they were told to end."""
        self.interrupted = True
        hosts = sorted(self.awaited)
        message = "Interrupted."
        if hosts:
            message += (
                f" {fold(hosts)} may go on with TERM, and with KILL after {self.grace:g} s; that was not verified."
            )
        self.problems.append(Problem(f"{message} Run again to finish."))
        entries = [
            {"event": "interrupt", "host": host, "pids": [each.process.pid for each in plan.to_end(host)]}
            for host in hosts
        ]
        self.problems += log(self.head, entries)


def _rules_for(host: str, plan: Plan, rules: Rules, links: Collection[str]) -> Rules:
    """The rules of one host, under which it cannot end anything that the plan saw and left alive."""
    planned = {finding.process.identity for finding in plan.to_end(host)}
    seen = {process.identity for process in plan.observation.snapshots[host].processes}
    host_rules = rules.on(host)._replace(unplanned=frozenset(seen - planned))
    targets = rules.targets if len(rules.targets) <= _FEW_TARGETS else _targets_seen_on(host, plan, links)
    return rules._replace(targets=targets, by_host={host: host_rules})


def _targets_seen_on(host: str, plan: Plan, links: Collection[str]) -> dict[Subject, Target]:
    """Of thousands of array tasks, a host needs only those that it has any sign of."""
    subjects = {each.subject for found in plan.trace.processes[host].values() for each in found.evidence}
    subjects.update(subject for link in links for each in plan.trace.links[link] for subject in each.subjects)
    return {subject: plan.rules.targets[subject] for subject in subjects & plan.rules.targets.keys()}


def _added(earlier: HostResult | None, later: HostResult) -> HostResult:
    """A host's later reply shows what is there now. What it ended and removed before still counts."""
    if earlier is None:
        return later
    ended = [outcome for outcome in earlier.outcomes if outcome.fate is Fate.ENDED]
    removals, notes = [*earlier.removals, *later.removals], [*earlier.notes, *later.notes]
    return later._replace(outcomes=[*ended, *later.outcomes], removals=removals, notes=notes)


def _log_entries(plan: Plan, host: str, reply: HostResult) -> Iterable[dict[str, object]]:
    booted = plan.observation.snapshots[host].booted
    for outcome in reply.outcomes:
        for name, uptime in outcome.signals:
            entry = signal_entry(outcome.finding, name, plan.rules.targets)
            yield {"time": audit.timestamp(booted + uptime), **entry, "host": host}
    for removal in reply.removals:
        if removal.result == REMOVED:
            yield {"event": "remove", "host": host, "uid": removal.uid, "path": removal.path}
