# SPDX-License-Identifier: GPL-3.0-or-later
"""Whose is a process that has shed its job's id? It cannot shed where and when it was born.

A process that the scheduler started, or that an ssh from a compute host started, has *candidates*: its owner's runs
that held its host, and the host that its ssh came from, when it or its session was born. Time alone ties
nothing to a job.

    one candidate, or several that are all over    it is that run's
    several, and one is alive                      it is tied to each, so the guard `another job` spares it
    a live login could have made the connection    it is tied to its candidates, and protected
    none                                           no evidence; and variables alone no longer condemn it
"""

from __future__ import annotations

import ipaddress
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .evidence import Attribution, Evidence, Kind, ProcessEvidence, Protection
from .history import END_SLACK, HeldRun, History
from .links import is_connection
from .observation import Observation
from .runs import Run
from .snapshot import Identity, Origin, Process, Role, Snapshot
from .tracing import Trace
from .verdicts import may_be_judged

_LOOPBACK = ("127.", "::1")


class Birth(NamedTuple):
    """A process that nothing firm explains, and that has no ancestor to explain it."""

    host: str
    process: Process
    found: ProcessEvidence
    born: float
    session_born: float

    @property
    def source(self) -> str:
        """The address that its ssh came from, if an ssh started it."""
        origin = self.process.traits.origin
        return origin.source if origin else ""

    @property
    def times(self) -> tuple[float, ...]:
        """When it may have been asked for. A shared connection outlives the job that opened it, and serves others."""
        return (self.born,) if self.found.has_live_starter else (self.born, self.session_born)

    @property
    def is_mpi(self) -> bool:
        """Launchers pass a job's variables on to other hosts. A plain ssh does not."""
        traits = self.process.traits
        return self.found.in_launch or traits.is_rank or traits.role in (Role.MPI_DAEMON, Role.LAUNCHER)


def births(observation: Observation, traced: Trace, min_uid: int) -> list[Birth]:
    """The processes about which history has something to say."""
    found = []
    for host in observation.hosts:
        snapshot, by_pid = observation.snapshots[host], traced.processes[host]
        unexplained = {process.pid: process for process in _unexplained(snapshot, by_pid, min_uid)}
        for process in unexplained.values():
            # A child goes with its parent, unless it is the first to have a job's variables.
            if process.ppid not in unexplained or (by_pid[process.pid].evidence and not by_pid[process.ppid].evidence):
                found.append(_birth(host, process, by_pid[process.pid], snapshot))
    # The far end of a live connection goes with the process that opened the connection.
    opened = _opened_connections(observation) if found else set()
    return [birth for birth in found if opened.isdisjoint(birth.process.traits.started_via)]


def _birth(host: str, process: Process, found: ProcessEvidence, snapshot: Snapshot) -> Birth:
    origin, born = process.traits.origin, snapshot.born(process)
    session_born = snapshot.booted + origin.since / snapshot.ticks if origin and origin.since else born
    return Birth(host, process, found, born, session_born)


def _unexplained(snapshot: Snapshot, traced: Mapping[int, ProcessEvidence], min_uid: int) -> Iterator[Process]:
    is_firm = {id(found): found.is_firm for found in {id(each): each for each in traced.values()}.values()}
    for process in snapshot.processes:
        found = traced[process.pid]
        if is_firm[id(found)] or process.uid < min_uid or process.pid in snapshot.own:
            continue
        if (found.evidence or process.traits.origin) and may_be_judged(process):
            yield process


def _opened_connections(observation: Observation) -> set[str]:
    return {
        link
        for snapshot in observation.snapshots.values()
        for process in snapshot.processes
        if process.traits.role == Role.CLIENT or not process.traits.role
        for link in process.traits.opened_links
        if is_connection(link)
    }


def spelled_as_a_survey_does(address: str) -> str:
    """An IPv6 address as 32 hexadecimal digits. A name, which sshd gives with UseDNS, stays as it is."""
    if ":" not in address:
        return address
    try:
        parsed = ipaddress.IPv6Address(address.partition("%")[0])
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or parsed.packed.hex())


def attribute(observation: Observation, traced: Trace, history: History, unexplained: Sequence[Birth]) -> Observation:
    """The observation with what each birth says."""
    judge = _Judge(observation, traced, history)
    by_host: dict[str, dict[Identity, Attribution]] = {}
    for birth in unexplained:
        attribution = judge.attribution(birth)
        if attribution.evidence or attribution.protection:
            by_host.setdefault(birth.host, {})[birth.process.identity] = attribution
    return observation._replace(attributions=by_host) if by_host or observation.attributions else observation


class _Presence(NamedTuple):
    """What a user has alive on a host that could open an ssh connection, each with the time since when."""

    logins_since: float | None
    jobs_since: Mapping[Run, float]


class _Judge:
    def __init__(self, observation: Observation, traced: Trace, history: History) -> None:
        self.snapshots, self.traced, self.history = observation.snapshots, traced, history
        self.by_owner_and_host: dict[tuple[int, str], list[HeldRun]] = {}
        self.by_run: dict[tuple[int, Run], list[HeldRun]] = {}
        for held in history.runs:
            self.by_run.setdefault((held.uid, held.run), []).append(held)
            for host in held.hosts:
                self.by_owner_and_host.setdefault((held.uid, host), []).append(held)
        self._presences: dict[tuple[str, int], _Presence] = {}

    def attribution(self, birth: Birth) -> Attribution:
        source = self._source_host(birth.host, birth.process.traits.origin)
        if source is None or not self.history.wrong_clocks.isdisjoint((birth.host, source)):
            return Attribution(protection=self._against_variables(birth))
        candidates = self._candidates(birth, source)
        if not candidates:
            return Attribution(protection=self._against_variables(birth))
        runs = self._narrowed(birth, source, candidates)
        kind = Kind.SSH_ORIGIN if birth.source else Kind.SCHEDULER_ORIGIN
        evidence = tuple(Evidence(run, kind, True, source) for run in runs)
        return Attribution(evidence, self._persons_hand(birth, source) if evidence else None)

    def _source_host(self, host: str, origin: Origin | None) -> str | None:
        """The host on which a job must have been to start the process. None if no job of ours can have."""
        if origin is None:
            return None
        if not origin.source:
            return host if origin.scheduler == self.history.scheduler else None
        return self.history.compute_hosts.get(address_of_source(host, origin))

    def _candidates(self, birth: Birth, source: str) -> list[HeldRun]:
        owners = self.by_owner_and_host.get((birth.process.uid, source), ())
        return [held for held in owners if any(held.held(birth.host, source, when) for when in birth.times)]

    def _narrowed(self, birth: Birth, source: str, candidates: Sequence[HeldRun]) -> list[Run]:
        """The runs that the process is tied to."""
        chosen = self._chosen_by_variables(birth, candidates)
        if chosen is not None:
            return chosen
        over = list(filter(self._is_over, candidates))
        runs = [held.run for held in candidates if held not in over]
        if over:
            likeliest = max(over, key=lambda held: (held.run in self.history.selected, held.started))
            runs.insert(0, likeliest.run)
        return list(dict.fromkeys([*runs, *self._other_live_jobs(birth, source)]))

    def _chosen_by_variables(self, birth: Birth, candidates: Sequence[HeldRun]) -> list[Run] | None:
        """Variables that the scheduler or a launcher set may choose among the candidates. None if they do not."""
        named = birth.found.runs
        if not named or (birth.source and not birth.is_mpi):
            return None
        for held in candidates:
            if held.run in named:
                return [held.run]
        if birth.is_mpi and not any((birth.process.uid, run) in self.by_run for run in named):
            return []  # history has missed its job, so the variables stand alone
        return None

    def _is_over(self, held: HeldRun) -> bool:
        return held.is_over or held.run in self.history.selected

    def _other_live_jobs(self, birth: Birth, source: str) -> list[Run]:
        """Those that the source host itself shows: another scheduler's, or one that went outside its own hosts."""
        if not birth.source:
            return []
        jobs_since = self._presence(source, birth.process.uid).jobs_since
        return [run for run, since in jobs_since.items() if since <= birth.born]

    def _persons_hand(self, birth: Birth, source: str) -> Protection | None:
        origin = birth.process.traits.origin
        if origin is None or not origin.source:
            return None
        if origin.terminal:
            return Protection.TERMINAL_SESSION
        logins_since = self._presence(source, birth.process.uid).logins_since
        if (
            logins_since is not None
            and logins_since <= birth.born + END_SLACK
            and not (birth.is_mpi and birth.found.runs)
        ):
            return Protection.LIVE_LOGIN
        return None

    def _presence(self, host: str, uid: int) -> _Presence:
        if (host, uid) not in self._presences:
            self._presences[host, uid] = self._find_presence(host, uid)
        return self._presences[host, uid]

    def _find_presence(self, host: str, uid: int) -> _Presence:
        snapshot = self.snapshots.get(host) or Snapshot(())  # a host that is down has nothing alive
        logins, jobs_since = [], {}
        for process in reversed(snapshot.oldest_first()):
            if process.uid != uid or process.pid in snapshot.own or not may_be_judged(process):
                continue
            found = self.traced.processes[host][process.pid]
            if found.tracked_by:
                jobs_since.update(dict.fromkeys(found.runs, snapshot.born(process)))
            elif not found.is_firm and self._is_a_persons(host, process):
                logins.append(snapshot.born(process))
        return _Presence(min(logins, default=None), jobs_since)

    def _is_a_persons(self, host: str, process: Process) -> bool:
        origin = process.traits.origin
        if process.traits.role == Role.LOGIN:
            return True
        if origin is None or not origin.source:
            return False
        return origin.terminal or self._source_host(host, origin) is None

    def _against_variables(self, birth: Birth) -> Protection | None:
        """Variables reach other jobs and logins through files and servers, and outlive their job."""
        if not birth.found.has_only_variables:
            return None
        origin = birth.process.traits.origin
        if origin and origin.source and not birth.is_mpi and self._is_a_persons(birth.host, birth.process):
            return Protection.PERSONS_SSH
        if not self._was_born_after_its_job(birth):
            return None
        # A fork that runs no program of its own is a copy of an older process, so its birth says little.
        is_copy = birth.process.forked and not self._candidates(birth, birth.host)
        return None if is_copy else Protection.AFTER_THE_JOB

    def _was_born_after_its_job(self, birth: Birth) -> bool:
        runs = [held for run in birth.found.runs for held in self.by_run.get((birth.process.uid, run), ())]
        return bool(runs) and all(held.over_by + END_SLACK < birth.born for held in runs)


def address_of_source(host: str, origin: Origin) -> str:
    """The key of an ssh's source in `History.compute_hosts`. Loopback means the host itself, by its name."""
    return host if origin.source.startswith(_LOOPBACK) else spelled_as_a_survey_does(origin.source)
