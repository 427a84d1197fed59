# SPDX-License-Identifier: GPL-3.0-or-later
"""Whose is a process that has shed its job's id? It cannot shed where and when it was born.

A process that the scheduler started, or that an ssh from a compute host started, has *candidates*: its owner's runs
that held its host, and the host that its ssh came from, when it or its session was born. Time alone ties
nothing to a job.

    one candidate, or several that are all over    it is that run's
    several, and one is alive                      it is tied to each, so the guard `another job` spares it
    a live login could have made the connection    it is tied to its candidates, and protected
    none                                           no evidence; and variables alone no longer condemn it

Where a live job could have started a process, another job's variables condemn it only if history shows that job going
on at its birth.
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
    is_session_shared: bool  # others can start processes in its session, through an ssh master or a multiplexer
    is_connection_anothers: bool  # its ssh is still open, and none of its owner's programs holds the other end

    @property
    def source(self) -> str:
        """The address that its ssh came from, if an ssh started it."""
        origin = self.process.traits.origin
        return origin.source if origin else ""

    @property
    def times(self) -> tuple[float, ...]:
        """When it may have been asked for. A session that outlives its job may go on to serve others."""
        if self.found.has_live_starter or self.is_session_shared:
            return (self.born,)
        return self.born, self.session_born

    @property
    def is_mpi(self) -> bool:
        """Launchers pass a job's variables on to other hosts. A plain ssh does not."""
        traits = self.process.traits
        return self.found.in_launch or traits.is_rank or traits.role in (Role.MPI_DAEMON, Role.LAUNCHER)


def births(observation: Observation, traced: Trace, min_uid: int) -> list[Birth]:
    """The processes about which history has something to say."""
    first_ones = []
    for host in observation.hosts:
        snapshot, by_pid = observation.snapshots[host], traced.processes[host]
        unexplained = {process.pid: process for process in _unexplained(snapshot, by_pid, min_uid)}
        for process in unexplained.values():
            # A child goes with its parent, unless it is the first to have a job's variables.
            if process.ppid not in unexplained or (by_pid[process.pid].evidence and not by_pid[process.ppid].evidence):
                first_ones.append((host, process, by_pid[process.pid]))
    if not first_ones:
        return []
    sessions = _Sessions(observation)
    # The far end of an open connection goes with the process that opened it. But variables must still be weighed.
    return [
        _birth(host, process, found, observation.snapshots[host], sessions)
        for host, process, found in first_ones
        if found.has_only_variables or sessions.opened.isdisjoint(process.traits.started_via)
    ]


class _Sessions:
    """What the surveys show of ssh sessions: who holds their connections, and who else can get in."""

    def __init__(self, observation: Observation) -> None:
        self.opened: set[str] = set()  # connections that a program holds for itself
        self.shared: set[str] = set()  # connections that an ssh master holds
        self.with_multiplexer: set[tuple[str, Origin | None]] = set()  # each host and session
        for host, snapshot in observation.snapshots.items():
            for process in snapshot.processes:
                traits = process.traits
                if traits.role == Role.MULTIPLEXER:
                    self.with_multiplexer.add((host, traits.origin))
                elif traits.role == Role.SHARED_SSH:
                    self.shared.update(traits.shared_links)
                elif traits.opened_links and traits.role in ("", Role.CLIENT):
                    self.opened.update(filter(is_connection, traits.opened_links))


def _birth(host: str, process: Process, found: ProcessEvidence, snapshot: Snapshot, sessions: _Sessions) -> Birth:
    origin, born = process.traits.origin, snapshot.born(process)
    session_born = snapshot.booted + origin.since / snapshot.ticks if origin and origin.since else born
    connections = set(filter(is_connection, process.traits.started_via))
    has_master = not sessions.shared.isdisjoint(connections)
    is_held = has_master or not sessions.opened.isdisjoint(connections)
    return Birth(
        host,
        process,
        found,
        born,
        session_born,
        is_session_shared=has_master or (host, origin) in sessions.with_multiplexer,
        is_connection_anothers=bool(connections) and found.has_live_starter and not is_held,
    )


def _unexplained(snapshot: Snapshot, traced: Mapping[int, ProcessEvidence], min_uid: int) -> Iterator[Process]:
    is_firm = {id(found): found.is_firm for found in {id(each): each for each in traced.values()}.values()}
    for process in snapshot.processes:
        found = traced[process.pid]
        if is_firm[id(found)] or process.uid < min_uid or process.pid in snapshot.own:
            continue
        if (found.evidence or process.traits.origin) and may_be_judged(process):
            yield process


def visitors(observation: Observation, traced: Trace, host: str, min_uid: int) -> set[str]:
    """The addresses from which people who have no job on a host have logged in to it at a terminal."""
    snapshot, by_pid = observation.snapshots[host], traced.processes[host]
    with_job = {process.uid for process in snapshot.processes if by_pid[process.pid].tracked_by}
    ours = {process.traits.origin for process in snapshot.processes if process.pid in snapshot.own}
    return {
        address_of_source(host, origin)
        for process in snapshot.processes
        if (origin := process.traits.origin) and origin not in ours and _had_terminal(process, origin)
        if process.uid >= min_uid and process.uid not in with_job
    }


def _had_terminal(process: Process, origin: Origin) -> bool:
    """A cleanup reads no shell of another user's, but it does read her sshd, whose title names the terminal."""
    return origin.terminal or (process.traits.role == Role.DAEMON and "@pts/" in process.command)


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
        self.completing: dict[int, list[HeldRun]] = {}  # by owner
        for held in history.runs:
            if held.is_completing and held.has_unnamed_hosts:
                self.completing.setdefault(held.uid, []).append(held)
            self.by_run.setdefault((held.uid, held.run), []).append(held)
            for host in held.hosts:
                self.by_owner_and_host.setdefault((held.uid, host), []).append(held)
        self._presences: dict[tuple[str, int], _Presence] = {}

    def attribution(self, birth: Birth) -> Attribution:
        source = self._source_host(birth.host, birth.process.traits.origin)
        found = self._by_origin(birth, source)
        if found.evidence or found.protection or not self._may_be_a_live_jobs(birth, source or birth.host):
            return found
        return Attribution(protection=Protection.LIVE_JOB)

    def _by_origin(self, birth: Birth, source: str | None) -> Attribution:
        if source is None or not self.history.wrong_clocks.isdisjoint((birth.host, source)):
            return Attribution(protection=self._against_variables(birth))
        candidates = self._candidates(birth, source)
        if not candidates:
            return Attribution(protection=self._against_variables(birth))
        if self._may_be_of_an_earlier_run(birth, source, candidates):
            return Attribution(protection=self._persons_hand(birth, source))
        runs = self._narrowed(birth, source, candidates)
        kind = Kind.SSH_ORIGIN if birth.source else Kind.SCHEDULER_ORIGIN
        evidence = tuple(Evidence(run, kind, True, source) for run in runs)
        return Attribution(evidence, self._persons_hand(birth, source) if evidence else None)

    def _may_be_a_live_jobs(self, birth: Birth, source: str) -> bool:
        """Whether nothing bears out its variables, while another job of its owner's was there and still is."""
        named, uid = birth.found.runs, birth.process.uid
        if not birth.found.has_only_variables or self.history.ending in named:
            return False
        if any(held.was_going_on(birth.born) for run in named for held in self.by_run.get((uid, run), ())):
            return False
        live = {held.run for held in self._candidates(birth, source) if not held.is_over}
        live.update(self._other_live_jobs(birth, source))
        return bool(live) and live.isdisjoint(named)

    def _source_host(self, host: str, origin: Origin | None) -> str | None:
        """The host on which a job must have been to start the process. None if no job of ours can have."""
        if origin is None:
            return None
        if not origin.source:
            return host if origin.scheduler == self.history.scheduler else None
        return self.history.compute_hosts.get(address_of_source(host, origin))

    def _candidates(self, birth: Birth, source: str) -> list[HeldRun]:
        owners = self.by_owner_and_host.get((birth.process.uid, source), ())
        # One component of a heterogeneous job may start processes on the hosts of the others.
        on_host = self.by_owner_and_host.get((birth.process.uid, birth.host), ())
        components = [held for held in on_host if "+" in held.label]
        found = [held for held in owners if any(held.held(birth.host, source, at, components) for at in birth.times)]
        return [*found, *(held for held in self._completing_beside(found, birth) if held.run in birth.found.runs)]

    def _completing_beside(self, candidates: Sequence[HeldRun], birth: Birth) -> list[HeldRun]:
        """Slurm drops hosts from a completing job's row. That must not give the job's processes to one that is over."""
        if not candidates or not all(held.is_over for held in candidates):
            return []
        return [held for held in self.completing.get(birth.process.uid, ()) if held.was_going_on(birth.born)]

    def _may_be_of_an_earlier_run(self, birth: Birth, source: str, candidates: Sequence[HeldRun]) -> bool:
        """History may lack a requeued job's earlier runs. If every candidate is over, its variables can stand alone."""
        named = [held for run in birth.found.runs for held in self.by_run.get((birth.process.uid, run), ())]
        is_older_than_its_job = bool(named) and all(birth.born < held.started for held in named)
        if not is_older_than_its_job or self._other_live_jobs(birth, source):
            return False
        return all(held.is_over for held in candidates)

    def _narrowed(self, birth: Birth, source: str, candidates: Sequence[HeldRun]) -> list[Run]:
        """The runs that the process is tied to."""
        chosen = self._chosen_by_variables(birth, candidates)
        if chosen is not None:
            return chosen
        over = list(filter(self._is_over, candidates))
        # A job that is being deleted stays among them, since the scheduler may refuse.
        runs = [held.run for held in candidates if not held.is_over]
        if over:
            likeliest = max(over, key=lambda held: (held.run in self.history.selected, held.started))
            runs.insert(0, likeliest.run)
        runs += [held.run for held in self._completing_beside(candidates, birth)]
        return list(dict.fromkeys([*runs, *self._other_live_jobs(birth, source)]))

    def _chosen_by_variables(self, birth: Birth, candidates: Sequence[HeldRun]) -> list[Run] | None:
        """Variables that the scheduler or a launcher set may choose among the candidates. None if they do not."""
        named = birth.found.runs
        if not named or (birth.source and not birth.is_mpi):
            return None
        for held in candidates:
            if held.run in named:
                return [held.run]
        # If history has missed its job, the variables stand alone. But a cleanup must name what may be its own job's.
        is_missed = not any((birth.process.uid, run) in self.by_run for run in named)
        is_asked_about = any(held.run in self.history.selected for held in candidates)
        return [] if birth.is_mpi and is_missed and not is_asked_about else None

    def _is_over(self, held: HeldRun) -> bool:
        return held.is_over or held.run in self.history.selected

    def _other_live_jobs(self, birth: Birth, source: str) -> list[Run]:
        """Those that the source host itself shows, whatever the listing says of their times and hosts."""
        jobs_since = self._presence(source, birth.process.uid).jobs_since
        runs = [run for run, since in jobs_since.items() if since <= birth.born]
        # Another scheduler's job can open an ssh, but cannot start a process in this scheduler's service.
        return runs if birth.source else [run for run in runs if run.scheduler == self.history.scheduler]

    def _persons_hand(self, birth: Birth, source: str) -> Protection | None:
        origin = birth.process.traits.origin
        if origin is None or not origin.source:
            return None
        if origin.terminal:
            return Protection.TERMINAL_SESSION
        if birth.is_mpi and birth.found.runs:
            return None
        logins_since = self._presence(source, birth.process.uid).logins_since
        if logins_since is not None and logins_since <= birth.born + END_SLACK:
            return Protection.LIVE_LOGIN
        # A host that has died or rebooted holds nothing, and the far ends of its connections take hours to notice.
        if birth.is_connection_anothers and source in self.snapshots and self.snapshots[source].booted < birth.born:
            return Protection.ANOTHERS_SSH
        return None

    def _presence(self, host: str, uid: int) -> _Presence:
        if (host, uid) not in self._presences:
            self._presences[host, uid] = self._find_presence(host, uid)
        return self._presences[host, uid]

    def _find_presence(self, host: str, uid: int) -> _Presence:
        snapshot = self.snapshots.get(host) or Snapshot(())  # a host that is down has nothing alive
        logins, jobs_since = [], {}
        for process in reversed(snapshot.oldest_first()):
            # Her sshd counts too: it is all there is of a login that only jumps through the host, or forwards a port.
            if process.uid != uid or process.pid in snapshot.own or process.is_dead:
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
