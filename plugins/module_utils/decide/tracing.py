# SPDX-License-Identifier: GPL-3.0-or-later
"""Whose is each process? Follow evidence down each host's process tree, and along links from host to host."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from . import link_evidence
from .evidence import Attribution, Evidence, Kind, ProcessEvidence, Protection, strongest
from .link_evidence import LinkEvidence, Links
from .links import is_connection, parse_launch
from .observation import Observation
from .snapshot import Process, Role, Snapshot, Traits
from .subjects import Subject

_PROTECTED_ROLES = {
    Role.LOGIN: Protection.LOGIN,
    Role.MULTIPLEXER: Protection.MULTIPLEXER,
    Role.HOOK: Protection.HOOK,
}
_NOTHING = ProcessEvidence()
_NO_ATTRIBUTION = Attribution()
# Times of birth on two hosts differ by how long each took to answer.
_LAG = 5


class Trace(NamedTuple):
    processes: Mapping[str, Mapping[int, ProcessEvidence]]  # by host and pid
    links: Links  # the observation's, and those that were found


def trace(observation: Observation, earliest: Mapping[Subject, float] | None = None) -> Trace:
    """Follow links until nothing new appears. `earliest` says when subjects began: what is older is protected."""
    snapshots, links = observation.snapshots, dict(observation.links)
    hosts_by_link: dict[str, list[str]] = {}
    for host, snapshot in snapshots.items():
        for link in arriving_links(snapshot):
            hosts_by_link.setdefault(link, []).append(host)

    found = {}
    # Launchers' hosts come first, so that most hosts need only one pass.
    waiting = dict.fromkeys(sorted(snapshots, key=lambda host: not _has_remote_shell(snapshots[host])))
    while waiting:
        batch, waiting = waiting, {}
        for host in list(batch):
            del batch[host]
            tree = _Tree(host, observation, links, earliest or {})
            found[host] = tree.trace()
            for link, passed_on in tree.opened_links():
                if link_evidence.add(links, link, passed_on):
                    waiting.update({other: None for other in hosts_by_link.get(link, ()) if other not in batch})
    return Trace(found, links)


def arriving_links(snapshot: Snapshot) -> set[str]:
    """The links through which a host's processes were started."""
    return {link for links in {process.traits.started_via for process in snapshot.processes} for link in links}


def _has_remote_shell(snapshot: Snapshot) -> bool:
    return any(process.traits.role == Role.CLIENT for process in snapshot.processes)


class _Tree:
    """One pass over one host's processes, parents first."""

    def __init__(self, host: str, observation: Observation, links: Links, earliest: Mapping[Subject, float]) -> None:
        snapshot, remembered = observation.snapshots[host], observation.remembered.get(host, ())
        self.attributions = observation.attributions.get(host, {})
        self.host, self.snapshot, self.links, self.earliest = host, snapshot, links, earliest
        self.processes = {process.pid: process for process in snapshot.processes}
        self.session_heads = _session_heads(snapshot)
        self.remembered = {entry.pid: entry for entry in remembered if entry.boot_id == snapshot.boot_id}
        self.found: dict[int, ProcessEvidence] = {}
        # Sibling ranks differ only in when they were born. Unless that can matter, they are worked out once.
        self.siblings: dict[tuple[int, int, int, int], ProcessEvidence] = {}
        self.timed_links = {
            link for link in arriving_links(snapshot) if not all(each.is_timeless for each in links.get(link, ()))
        }

    def trace(self) -> dict[int, ProcessEvidence]:
        for process in self.snapshot.processes:
            untraced = []
            current: Process | None = process
            while current and current.pid not in self.found:
                self.found[current.pid] = _NOTHING  # pids used again during a scan could make a loop
                ancestor = self._ancestor(current)
                untraced.append((current, ancestor))
                current = ancestor
            for each, ancestor in reversed(untraced):
                self.found[each.pid] = self._trace_once(each, ancestor)
        return self.found

    def _ancestor(self, process: Process) -> Process | None:
        """The parent; for an orphan, the head of its session, since only descendants can be in a session."""
        ancestor = self.processes.get(process.ppid)
        if ancestor is None or ancestor.pid == 1:
            ancestor = self.session_heads.get(process.sid)
        if ancestor is None or ancestor is process or ancestor.start > process.start:
            return None
        return ancestor

    def _trace_once(self, process: Process, ancestor: Process | None) -> ProcessEvidence:
        key = id(process.traits), process.uid, process.ppid, ancestor.pid if ancestor else 0
        if key in self.siblings:
            return self.siblings[key]
        found = self._trace(process, ancestor)
        is_individual = self.remembered or self.attributions or self.earliest or process.traits.supervises
        if not is_individual and self.timed_links.isdisjoint(process.traits.started_via):
            self.siblings[key] = found
        return found

    def _trace(self, process: Process, ancestor: Process | None) -> ProcessEvidence:
        traits = process.traits
        if traits.supervises:
            evidence = Evidence(traits.supervises, Kind.SUPERVISOR, True, self.host, process.pid)
            return ProcessEvidence((evidence,), tracked_by=Kind.SUPERVISOR)
        above = self._inherited(process, ancestor)
        tracked = _tracked(traits, above)
        if tracked and not self._was_adopted_by_another_job(process, above):
            return tracked
        if traits.role == Role.DAEMON:  # whatever it inherited, what it starts for others is theirs
            return ProcessEvidence(has_live_starter=True)
        return self._untracked(process, ancestor.pid if ancestor else 0, _NOTHING if above.tracked_by else above)

    def _inherited(self, process: Process, ancestor: Process | None) -> ProcessEvidence:
        """What the ancestor has to pass on to this process."""
        if ancestor is None:
            return _NOTHING
        above = self.found[ancestor.pid]
        if ancestor.pid != process.ppid:  # an orphan has left both its supervisor and its starter
            return above._replace(tracked_by=None, has_live_starter=False)
        if ancestor.uid != process.uid:
            return above._replace(has_live_starter=True)
        return above

    def _was_adopted_by_another_job(self, process: Process, above: ProcessEvidence) -> bool:
        """pam_slurm_adopt guesses the job of an ssh from a login node. The connection or the launch knows better."""
        if not process.traits.adopted:
            return False
        subjects = {subject for _, passed_on in self._arriving(process) for subject in passed_on.subjects}
        if not above.tracked_by:
            subjects.update(above.runs)
        return bool(subjects) and process.traits.cgroup not in subjects

    def _arriving(self, process: Process) -> list[tuple[str, LinkEvidence]]:
        born = self.snapshot.born(process)
        return [
            (link, passed_on)
            for link in process.traits.started_via
            for passed_on in self.links.get(link, ())
            if passed_on.since <= born <= passed_on.until
        ]

    def _untracked(self, process: Process, ancestor_pid: int, above: ProcessEvidence) -> ProcessEvidence:
        """The evidence about a process that the scheduler does not track."""
        traits, arriving = process.traits, self._arriving(process)
        attribution = self.attributions.get(process.identity, _NO_ATTRIBUTION)
        remembered = self._from_memory(process)
        linked = [each for _, passed_on in arriving for each in passed_on.evidence]
        inherited = [each.passed_on(Kind.DESCENT, self.host, ancestor_pid) for each in above.evidence]
        evidence = strongest([*remembered, *_shown_by(traits), *linked, *inherited, *attribution.evidence])
        is_borne_out = remembered or linked or traits.group or attribution.evidence
        return ProcessEvidence(
            evidence=evidence,
            protected_because=self._protection(process, above, evidence, arriving) or attribution.protection,
            terminal=traits.terminal or above.terminal,
            has_live_starter=above.has_live_starter or traits.service,
            in_launch=above.in_launch or _has_launcher(traits),
            has_only_variables=not is_borne_out and _passes_on_only_variables(above, traits),
        )

    def _protection(
        self,
        process: Process,
        above: ProcessEvidence,
        evidence: Sequence[Evidence],
        arriving: Sequence[tuple[str, LinkEvidence]],
    ) -> Protection | None:
        if protection := above.protected_because or _PROTECTED_ROLES.get(process.traits.role):
            return protection
        with_evidence = {link for link, passed_on in arriving if passed_on.evidence}
        for link, passed_on in arriving:
            # A job inherits the SSH_CONNECTION of the login that submitted it, and gets no protection from that.
            if passed_on.protection and (link in with_evidence or not is_connection(link)):
                return passed_on.protection
        born = self.snapshot.born(process)
        if any(born < self.earliest.get(each.subject, -math.inf) for each in evidence):
            return Protection.TOO_OLD
        return None

    def _from_memory(self, process: Process) -> list[Evidence]:
        """What an earlier look found about this very process, or about the dead leader of its session."""
        entry = self.remembered.get(process.pid)
        if entry and (entry.start, entry.uid) == (process.start, process.uid):
            return [entry.evidence]
        leader = self.remembered.get(process.sid)
        if leader is None or process.sid in self.processes or leader.uid != process.uid:
            return []
        if leader.start <= process.start and self.snapshot.born(process) <= leader.until:
            return [leader.evidence.passed_on(Kind.DESCENT, self.host, leader.pid)]
        return []

    def opened_links(self) -> Iterator[tuple[str, LinkEvidence]]:
        """What this host's processes pass on through the links that they opened."""
        for process in self.snapshot.processes:
            if process.traits.opened_links and process.pid not in self.snapshot.own:
                for link in process.traits.opened_links:
                    if passed_on := self._passed_on(process, link):
                        yield link, passed_on

    def _passed_on(self, process: Process, link: str) -> LinkEvidence | None:
        found = self.found[process.pid]
        protection = found.protected_because or _weak_starters_protection(process.traits, found)
        # A login protects its connection, even one that the job opened.
        evidence = () if process.traits.role == Role.LOGIN else found.evidence
        if protection is Protection.HOOK or not (evidence or protection):
            return None
        kind = Kind.CONNECTION if is_connection(link) else Kind.LAUNCH
        passed_on = LinkEvidence(tuple(each.passed_on(kind, self.host, process.pid) for each in evidence), protection)
        return self._limited_in_time(passed_on, process, link)

    def _limited_in_time(self, passed_on: LinkEvidence, process: Process, link: str) -> LinkEvidence | None:
        """A site may give every launch the same port, so a port alone names a launch only while its launcher lives."""
        launch = parse_launch(link)
        if launch is None or (launch.port and launch.serial):
            return passed_on
        if launch.lasting:
            return passed_on._replace(until=self.snapshot.taken)
        launcher = self.processes.get(process.ppid)
        if process.traits.role == Role.CLIENT and launcher and launcher.uid == process.uid:
            return passed_on._replace(since=self.snapshot.born(process) - _LAG, until=self.snapshot.taken)
        return None  # only the launcher's pid names it, and containers repeat pids


def _tracked(traits: Traits, above: ProcessEvidence) -> ProcessEvidence | None:
    """The evidence about a process that is in a job's cgroup or under its supervisor."""
    terminal = traits.terminal or above.terminal
    supervised = above.evidence if above.tracked_by else ()
    if traits.cgroup and all(each.subject == traits.cgroup for each in supervised):
        is_hook = traits.role == Role.HOOK or above.protected_because is Protection.HOOK
        evidence = Evidence(traits.cgroup, Kind.CGROUP, True)
        return ProcessEvidence((evidence,), Kind.CGROUP, Protection.HOOK if is_hook else None, terminal)
    if not supervised:
        return None
    return _supervised(traits, supervised, above.protected_because, terminal)


def _supervised(
    traits: Traits, supervised: Sequence[Evidence], protection: Protection | None, terminal: bool
) -> ProcessEvidence:
    if traits.cgroup:  # one job's scheduler was started inside another job
        supervised = strongest((*supervised, Evidence(traits.cgroup, Kind.CGROUP, True)))
    if traits.role != Role.LOGIN:  # an interactive job's shell is the job
        protection = protection or _PROTECTED_ROLES.get(traits.role)
    evidence = tuple(each._replace(kind=Kind.SUPERVISOR) for each in supervised)
    return ProcessEvidence(evidence, Kind.SUPERVISOR, protection, terminal)


def _shown_by(traits: Traits) -> Iterator[Evidence]:
    """What a process shows by itself."""
    if traits.group:
        yield Evidence(traits.group, Kind.GROUP, True)
    for run in traits.named_jobs:
        yield Evidence(run, Kind.VARIABLES, False)


def _passes_on_only_variables(above: ProcessEvidence, traits: Traits) -> bool:
    return above.has_only_variables if above.evidence else bool(traits.named_jobs)


def _has_launcher(traits: Traits) -> bool:
    return any(launch and not launch.lasting for launch in map(parse_launch, traits.started_via))


def _weak_starters_protection(traits: Traits, found: ProcessEvidence) -> Protection | None:
    """A person or a service may have a job's variables. What either starts elsewhere is not the job's for that."""
    if found.evidence and not found.is_firm and (found.terminal or traits.service):
        return Protection.TERMINAL_OR_SERVICE
    return None


def _session_heads(snapshot: Snapshot) -> dict[int, Process]:
    """Each session's leader. A step daemon's leader has exited, but the step daemon has the session to itself."""
    heads = {process.sid: process for process in snapshot.processes if process.pid == process.sid != 1}
    daemons: dict[int, list[Process]] = {}
    for process in snapshot.processes:
        if process.traits.role in (Role.SUPERVISOR, Role.DAEMON) and process.sid > 1:
            daemons.setdefault(process.sid, []).append(process)
    for sid, its_daemons in daemons.items():
        if len(its_daemons) == 1 and its_daemons[0].traits.supervises:
            heads.setdefault(sid, its_daemons[0])
    return heads
