# SPDX-License-Identifier: GPL-3.0-or-later
"""The one observer of cleanups, sweeps, epilogs and rank listings. It changes nothing."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from ..decide.observation import Observation
from ..decide.snapshot import Identity, Snapshot
from ..decide.stored_survey import StoredSurvey
from ..errors import SetupError
from ..hosts import host_identity
from ..hosts.fleet import Fleet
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

        def dated(host: str, reply: Any) -> Snapshot:
            arrived = self.head.now()
            snapshot = receive(host, reply)
            return snapshot._replace(booted=arrived - snapshot.uptime)  # the host's own clock may be wrong

        answers = self.fleet.ask(requests, working, dated)
        self.fleet.failures.update(host_identity.mismatches(answers, self.fleet, self.head.facts.hostname))
        return {host: snapshot for host, snapshot in answers.items() if host not in self.fleet.failures}

    def wait_for_exit(self, processes: Mapping[str, Sequence[Identity]], seconds: float) -> dict[str, bool]:
        """Wait for processes to end by themselves. For each host that answers, whether they did."""
        request = {"operation": "wait_for_exit", "seconds": seconds}
        requests = {host: {**request, "processes": some} for host, some in processes.items() if some}
        return self.fleet.ask(requests, working=seconds)

    def stored_surveys(self, numbers: Sequence[str] | None) -> list[StoredSurvey]:
        """Those of these job numbers, or of all jobs."""
        name, found = self.cluster.name, []
        for path, author, is_own, text in self.head.call("recall", scheduler=name, numbers=numbers):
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
