# SPDX-License-Identifier: GPL-3.0-or-later
"""The one observer of cleanups, sweeps, epilogs and rank listings. It changes nothing."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from ..decide import codec, servers
from ..decide.observation import Observation
from ..decide.plan import Plan, decide
from ..decide.rules import HIGH_SYSTEM_UIDS, Rules
from ..decide.snapshot import Identity, Snapshot
from ..decide.stored_survey import StoredSurvey
from ..decide.tracing import Trace
from ..errors import SetupError
from ..hosts import host_identity
from ..hosts.fleet import Fleet
from ..node.stored_surveys import OF_EPILOGS
from ..schedulers.base import Cluster


class Observer:
    def __init__(self, cluster: Cluster, fleet: Fleet) -> None:
        self.cluster, self.head, self.fleet = cluster, cluster.head, fleet
        self.clusters = {cluster.name: cluster.cluster_names()}
        self.notes: list[str] = []  # for the report

    def survey(
        self, observation: Observation, hosts: Iterable[str], uids: Collection[int] | None, **extras: bool
    ) -> Observation:
        """The observation with a fresh snapshot of each of these hosts that answers.

        `uids` are the users to look at, or None for all. `extras` are options of node/survey.py.
        """
        request = {"operation": "survey", "uids": uids and sorted(uids), "clusters": self.clusters, **extras}
        requests = {
            host: {**request, "pids": [entry.pid for entry in observation.remembered.get(host, ())]} for host in hosts
        }

        def receive(host: str, reply: Any) -> Snapshot:
            snapshot = Snapshot.decode(reply)
            if snapshot.uid != 0 and (uids is None or set(uids) != {snapshot.uid}):
                cause = f"we are uid {snapshot.uid} there and cannot read other users' processes"
                raise SetupError(host, f"{cause}; connect or become root")
            return snapshot

        return observation.with_snapshots(self.snapshots(requests, receive))

    def snapshots(
        self, requests: Mapping[str, Mapping[str, object]], receive: Callable[[str, Any], Snapshot], working: float = 0
    ) -> dict[str, Snapshot]:
        """Ask hosts for snapshots, date them by the head's clock, and drop any that came from the wrong host."""

        asked = self.head.now()

        def dated(host: str, reply: Any) -> Snapshot:
            arrived = self.head.now()
            snapshot = receive(host, reply)
            # The host's own clock may be wrong. If it is right, its time falls between our question and its answer.
            error = max(asked - snapshot.taken, snapshot.taken - arrived, 0)
            return snapshot._replace(booted=arrived - snapshot.uptime, clock_error=error)

        answers = self.fleet.ask(requests, working, dated)
        self.fleet.failures.update(host_identity.mismatches(answers, self.fleet, self.head.facts.hostname))
        return {host: snapshot for host, snapshot in answers.items() if host not in self.fleet.failures}

    def wait_for_exit(self, processes: Mapping[str, Sequence[Identity]], seconds: float) -> dict[str, bool]:
        """Wait for processes to end by themselves. For each host that answers, whether they did."""
        request = {"operation": "wait_for_exit", "seconds": seconds}
        requests = {host: {**request, "processes": some} for host, some in processes.items() if some}
        return self.fleet.ask(requests, working=seconds)

    def plan(self, observation: Observation, rules: Rules, traced: Trace | None = None) -> Plan:
        """Decide. If a member may be a server, first look at who is connected to it."""
        plan = decide(observation, rules, traced)
        requests = {
            host: {"operation": "connections", "pids": pids}
            for host, pids in servers.whose_connections_matter(plan.findings, plan.trace).items()
        }
        connections = self.fleet.ask(requests, receive=lambda _, reply: codec.decode(reply)) if requests else {}
        if not any(each.accepted for some in connections.values() for each in some):
            return plan
        return decide(observation._replace(connections=connections), plan.rules, plan.trace)

    def people(self, observation: Observation) -> frozenset[int]:
        """Those of the uids seen that are in the range of system accounts, and yet can log in."""
        uids = {process.uid for snapshot in observation.snapshots.values() for process in snapshot.processes}
        high = sorted(uid for uid in uids if uid in HIGH_SYSTEM_UIDS)
        return frozenset(self.head.call("people", uids=high) if high else ())

    def survey_witnesses(
        self, observation: Observation, hosts: Sequence[str], uids: Collection[int] | None
    ) -> Observation:
        """The observation with hosts that are only read for evidence. One that does not answer fails nothing."""
        if not hosts:
            return observation
        unasked = [host for host in hosts if host not in self.fleet.asked]
        observation = self.survey(observation, unasked, uids)
        self.fleet.disown(unasked)
        return observation._replace(witnesses=observation.witnesses.union(unasked))

    def stored_surveys(self, numbers: Sequence[str] | None) -> list[StoredSurvey]:
        """Those on the head, of these job numbers or of all jobs."""
        return self._decoded(self.head.call("recall", scheduler=self.cluster.name, numbers=numbers))

    def epilogs_surveys(self, observation: Observation, hosts: Iterable[str]) -> list[StoredSurvey]:
        """Those that epilogs stored on these surveyed hosts."""
        request = {"operation": "recall", "scheduler": self.cluster.name, "numbers": None, "place": OF_EPILOGS}
        only_read = [host for host in hosts if host in observation.witnesses and host not in self.fleet.asked]
        replies = self.fleet.ask(dict.fromkeys(hosts, request))
        self.fleet.disown(only_read)
        return self._decoded(file for reply in replies.values() for file in reply)

    def _decoded(self, files: Iterable[tuple[str, int, bool, str]]) -> list[StoredSurvey]:
        name, found = self.cluster.name, []
        for path, author, is_own, text in files:
            own_name = os.path.basename(path) if is_own else ""
            try:
                survey = StoredSurvey.decode(json.loads(text), author, own_name, path.endswith(".finished"))
            except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
                self.notes.append(f"the stored survey {path} cannot be read and was not used ({error})")
                continue
            if survey.scheduler == name and survey.clusters == self.clusters[name]:
                found.append(survey)
        return found


def with_evidence_of(observation: Observation, surveys: Iterable[StoredSurvey]) -> Observation:
    """The observation with what stored surveys know about links and processes."""
    for survey in surveys:
        observation = observation.with_links(survey.links).with_remembered(survey.remembered)
    return observation


def with_files_of(observation: Observation, surveys: Iterable[StoredSurvey]) -> Observation:
    """The observation with the files of stored surveys. Their jobs must be over."""
    for survey in surveys:
        if not survey.finished:
            observation = observation.with_files(survey.files)
    return observation
