# SPDX-License-Identifier: GPL-3.0-or-later
"""What a cleanup and a sweep share: survey hosts, follow the evidence, and have the hosts end what it condemns."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from ..decide import evidence, offers
from ..decide.evidence import Known, Standing
from ..decide.links import is_connection, server
from ..decide.offers import Links
from ..decide.runs import Run
from ..decide.snapshot import Snapshot
from ..decide.verdicts import MEMBER, Case, Finding, Target, judge
from ..errors import HostError, SetupError
from ..hosts import host_identity
from ..hosts.fleet import Fleet
from ..node import audit, mpi_files, reaper
from ..node.reaper import Outcome
from ..node.stored_surveys import Record
from ..schedulers.base import Cluster
from .targets import Sighting, sightings

# A launcher can start more ranks while its job is being ended, which takes another round.
_MOST_ROUNDS = 5
_FEW_TARGETS = 100
# How long after it is stored a link may still reach new processes.
_LINK_LIFE = 120


class Inquiry:
    def __init__(self, scheduler: Cluster, fleet: Fleet) -> None:
        self.scheduler = scheduler
        self.head = scheduler.head
        self.fleet = fleet
        self.clusters = {scheduler.name: scheduler.cluster_names()}
        self.snapshots: dict[str, Snapshot] = {}
        self.standings: dict[str, dict[int, Standing]] = {}
        self.links: Links = {}
        self.known: dict[str, list[Known]] = {}
        self.files: dict[str, set[tuple[int, str]]] = {}
        self.outcomes: dict[str, list[Outcome]] = {}
        self.removals: dict[str, dict[str, str]] = {}
        self.kept: dict[str, set[Run]] = {}  # the runs that still had a supervisor when the host was last reaped
        self.warnings: list[str] = []
        self.problems: list[tuple[str | None, str]] = []  # each with the host that has it
        self._hints: Links = {}

    # Observe

    def recall(self, numbers: Sequence[str] | None) -> list[Record]:
        """The stored surveys of these jobs, or of all jobs."""
        found = []
        for path, author, is_own, text in self.head.call("recall", scheduler=self.scheduler.name, numbers=numbers):
            try:
                name = os.path.basename(path) if is_own else ""
                record = Record.decode(json.loads(text), author, name, path.endswith(".finished"))
            except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
                self.warnings.append(f"the stored survey {path} cannot be read and was not used ({error})")
                continue
            if [record.scheduler, record.clusters] == [self.scheduler.name, self.clusters[self.scheduler.name]]:
                found.append(record)
        return found

    def adopt(self, records: Iterable[Record]) -> None:
        """Take stored surveys as evidence."""
        for record in records:
            self.hint(record.links)
            for host, entries in record.known.items():
                self.known[host] = list(dict.fromkeys([*self.known.get(host, ()), *entries]))

    def adopt_files(self, records: Iterable[Record]) -> None:
        """Take on the files in stored surveys of jobs that are over."""
        for record in records:
            for host, files in record.files.items() if not record.finished else ():
                self.files.setdefault(host, set()).update(files)

    def hint(self, links: Links) -> None:
        offers.add_all(self._hints, links)

    def survey(self, hosts: Iterable[str], uids: Collection[int] | None, **options: object) -> None:
        def receive(host: str, reply: Any) -> Snapshot:
            snapshot = Snapshot.decode(reply)
            if snapshot.uid != 0 and (uids is None or set(uids) != {snapshot.uid}):
                cause = (
                    f"we are uid {snapshot.uid} there and cannot read other users' processes; connect or become root"
                )
                raise SetupError(host, cause)
            # Ages, not the host's clock: it may be wrong.
            return snapshot._replace(booted=self.head.now() - snapshot.uptime)

        request = {"operation": "survey", "uids": uids and sorted(uids), "clusters": self.clusters, **options}
        requests = {host: {**request, "pids": [entry.pid for entry in self.known.get(host, ())]} for host in hosts}
        answers = self.fleet.ask(requests, receive=receive)
        self.fleet.failures.update(host_identity.mismatches(answers, self.scheduler.hosts, self.head.facts.hostname))
        self.snapshots.update({host: answer for host, answer in answers.items() if host not in self.fleet.failures})

    def outlast(self, processes: Mapping[str, Sequence[tuple[int, int]]], seconds: float) -> dict[str, bool]:
        """Wait for each host's (pid, start) to end by themselves. For those that answer, whether they did."""
        request = {"operation": "wait_for_exit", "seconds": seconds}
        requests = {host: {**request, "processes": some} for host, some in processes.items() if some}
        return self.fleet.ask(requests, working=seconds)

    # Decide

    def trace(self, earliest: Mapping[Run, float] | None = None) -> None:
        self.standings, self.links = evidence.trace(self.snapshots, self._hints, self.known, earliest or {})

    def sightings(self, rules: Case) -> dict[Run, Sighting]:
        """The runs of the cluster that we asked, as the last trace shows them."""
        seen = sightings(self.snapshots, self.standings, rules)
        return {run: each for run, each in seen.items() if run.scheduler == self.scheduler.name and not run.cluster}

    def judge(self, case: Case, hosts: Iterable[str] | None = None) -> dict[str, list[Finding]]:
        """Verdicts on the surveys. They stand as the outcome of each host that is not reaped afterwards."""
        if case.earliest:
            self.trace(case.earliest)
        findings = {}
        for host in self.snapshots if hosts is None else hosts:
            findings[host] = judge(self.snapshots[host], self.standings[host], case)
            self.outcomes[host] = [Outcome.of(finding, reaper.LEFT) for finding in findings[host]]
            self.known.setdefault(host, []).extend(reaper.remember(self.snapshots[host], findings[host]))
            self.files.setdefault(host, set()).update(reaper.litter_of(findings[host]))
        return findings

    def far_ends(self, case: Case) -> list[str]:
        """The addresses to which the targets have ssh connections that end on no host that we surveyed."""
        unseen = offers.claimed_by(self.links, case.targets).difference(*map(evidence.borne, self.snapshots.values()))
        held = {
            link for snapshot in self.snapshots.values() for p in snapshot.processes for link in p.traits.opened_links
        }
        return sorted({server(link) for link in unseen & held if is_connection(link)})

    def record(
        self, selector: str, number: str, targets: Sequence[Target], hosts: Sequence[str], wait: float
    ) -> Record:
        """The evidence about some targets, to be stored. `wait` is how long the job may rightly go on."""
        runs = {target.run for target in targets}
        until = self.head.now() + wait + _LINK_LIFE
        links = {
            link: tuple(offer._replace(until=min(offer.until, until)) for offer in self.links[link])
            for link in sorted(offers.claimed_by(self.links, runs))
        }
        known = {
            host: [k._replace(until=min(k.until, until)) for k in self.known.get(host, ()) if k.claim.run in runs]
            for host in hosts
        }
        uids = {target.uid for target in targets}
        files = {host: sorted(file for file in self.files.get(host, ()) if file[0] in uids) for host in hosts}
        name = self.scheduler.name
        return Record(name, self.clusters[name], selector, number, targets, hosts, links, known, files)

    # Act

    def reap(self, case: Case, hosts: Iterable[str], grace: float) -> None:
        hosts = [host for host in hosts if host in self.snapshots and self.fleet.may_signal(host)]
        borne = {host: evidence.borne(self.snapshots[host]) for host in hosts}
        seen = set().union(*map(evidence.borne, self.snapshots.values()))
        for _ in range(_MOST_ROUNDS):
            # A host gets the links that it is known to need, and those whose other end has not shown up yet.
            condemned = offers.claimed_by(self.links, case.targets)
            loose = condemned - seen
            requests = {
                host: self._request(host, case, (borne[host] & self.links.keys()) | loose, grace) for host in hosts
            }
            queued = len(hosts) // self.fleet.fanout
            for request in requests.values():
                request["expires"] += (1 + queued) * (self.fleet.deadline + grace + reaper.KILL_TIME)
            replies = self.fleet.ask(requests, working=grace + reaper.KILL_TIME)
            for host, reply in replies.items():
                self._absorb(host, reply)
            self._log(replies, case)
            if offers.claimed_by(self.links, case.targets) == condemned:
                return
        self.problems.append((None, f"new ranks were still being started after {_MOST_ROUNDS} rounds. Run again."))

    def _request(self, host: str, case: Case, links: Collection[str], grace: float) -> dict[str, Any]:
        snapshot = self.snapshots[host]
        return {
            "operation": "reap",
            "case": self._share(case, host, links).encode(),
            "links": {link: self.links[link] for link in links},
            "known": self.known.get(host, []),
            "files": sorted(self.files.get(host, ())),
            "clusters": self.clusters,
            "boot_id": snapshot.boot_id,
            "booted": snapshot.booted,
            "expires": self.head.now() - snapshot.booted,
            "grace": grace,
            "who": self.head.facts.who,
        }

    def _share(self, case: Case, host: str, links: Iterable[str]) -> Case:
        """Of a case with thousands of array tasks, a host needs only those that it has any sign of."""
        if len(case.targets) <= _FEW_TARGETS:
            return case
        runs = {claim.run for standing in self.standings[host].values() for claim in standing.claims}
        runs.update(run for link in links for offer in self.links[link] for run in offer.runs)
        return case._replace(targets={run: case.targets[run] for run in runs if run in case.targets})

    def _absorb(self, host: str, reply: Mapping[str, Any]) -> None:
        ended = [outcome for outcome in self.outcomes.get(host, ()) if outcome.result == reaper.ENDED]
        self.outcomes[host] = ended + list(map(Outcome.decode, reply["outcomes"]))
        self.removals.setdefault(host, {}).update({path: result for _, path, result in reply["files"]})
        offers.add_all(self.links, offers.decode(reply["links"]))
        self.kept[host] = {Run(*run) for run in reply["kept"]}
        self.warnings += [f"{host}: {warning}" for warning in reply["warnings"]]

    def _log(self, replies: Mapping[str, Mapping[str, Any]], case: Case) -> None:
        who = self.head.facts.who
        entries: list[dict[str, object]] = []
        for host, reply in replies.items():
            for outcome in map(Outcome.decode, reply["outcomes"]):
                for name, uptime in outcome.signals:
                    when = audit.timestamp(self.snapshots[host].booted + uptime)
                    entries.append({"time": when, **reaper.log_entry(outcome, name, case, who), "host": host})
            removed = [(uid, path) for uid, path, result in reply["files"] if result == mpi_files.REMOVED]
            entries += [
                {"event": "remove", "who": who, "host": host, "uid": uid, "path": path} for uid, path in removed
            ]
        self.log(entries)

    def log(self, entries: Sequence[Mapping[str, object]]) -> None:
        """Log what has already been done. A failure is reported, but must not hide the result."""
        try:
            if entries:
                self.head.call("audit", log="audit", entries=entries)
        except HostError as error:
            self.problems.append((None, f"{error}. The result of this run is the only record on the head."))


def has_members(findings: Iterable[Finding]) -> bool:
    return any(finding.verdict == MEMBER for finding in findings)
