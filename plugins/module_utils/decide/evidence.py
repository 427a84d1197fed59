# SPDX-License-Identifier: GPL-3.0-or-later
"""Whose is each process? Pure functions that follow evidence down process trees and across hosts."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .links import is_connection, parse_launch
from .offers import Claim, Links, Offer, add, strongest
from .runs import Run
from .snapshot import Process, Role, Snapshot, Traits

CGROUP = "in the job's cgroup"
KEPT = "under the job's shepherd or step daemon"
GROUP = "has the job's extra group"
VARIABLES = "has the job's variables"
DESCENT = "descends from a process of the job"
CONNECTION = "started by the job's ssh"
LAUNCH = "part of the job's MPI launch"

HOOK = "the scheduler's prolog or epilog"
TOO_OLD = "started before the job"
_SHELTERS = {
    Role.LOGIN: "in a login session",
    Role.MULTIPLEXER: "in a terminal multiplexer",
    Role.SHARED_SSH: "a shared ssh connection",
    Role.HOOK: HOOK,
}


class Standing(NamedTuple):
    """All the evidence about one process."""

    claims: tuple[Claim, ...] = ()  # one for each job that has any
    anchor: str = ""  # CGROUP or KEPT: the scheduler itself tracks it, which outranks all other evidence
    shelter: str = ""  # a guard that covers its descendants too
    terminal: bool = False  # it or an ancestor has one
    attended: bool = False  # a live sshd, cron or the like started it
    launched: bool = False  # it or an ancestor is part of an MPI launch that has a launcher


class Known(NamedTuple):
    """A process that an earlier survey found to be a member. The evidence may have died with the job since."""

    pid: int
    start: int
    uid: int
    claim: Claim
    boot_id: str
    until: float = math.inf  # as for an Offer: a session's id is a pid, which is used again

    @classmethod
    def decode(cls, data: Sequence[Any]) -> Known:
        return cls(int(data[0]), int(data[1]), int(data[2]), Claim.decode(data[3]), str(data[4]), float(data[5]))


_NOTHING = Standing()
# Times of birth on two hosts differ by how long each took to answer.
_LAG = 5


def trace(
    snapshots: Mapping[str, Snapshot],
    links: Links,
    known: Mapping[str, Sequence[Known]],
    earliest: Mapping[Run, float],
) -> tuple[dict[str, dict[int, Standing]], Links]:
    """Follow links until nothing new appears. Returns each host's standings, and all the links."""
    links = dict(links)
    bearers: dict[str, list[str]] = {}
    for host, snapshot in snapshots.items():
        for link in borne(snapshot):
            bearers.setdefault(link, []).append(host)
    found = {}
    # Launchers first, so that most hosts need only one pass.
    waiting = dict.fromkeys(sorted(snapshots, key=lambda host: not _launches_anything(snapshots[host])))
    while waiting:
        batch, waiting = waiting, {}
        for host in list(batch):
            del batch[host]
            found[host] = standings(snapshots[host], links, known.get(host, ()), earliest)
            for link, offer in _offers(snapshots[host], found[host]):
                if add(links, link, offer):
                    waiting.update(dict.fromkeys(other for other in bearers.get(link, ()) if other not in batch))
    return found, links


def borne(snapshot: Snapshot) -> set[str]:
    return {link for bears in {process.traits.started_via for process in snapshot.processes} for link in bears}


def _launches_anything(snapshot: Snapshot) -> bool:
    return any(process.traits.role == Role.CLIENT for process in snapshot.processes)


def _offers(snapshot: Snapshot, found: Mapping[int, Standing]) -> Iterator[tuple[str, Offer]]:
    holders = [
        process for process in snapshot.processes if process.traits.opened_links and process.pid not in snapshot.own
    ]
    uids = {process.pid: process.uid for process in snapshot.processes} if holders else {}
    for process in holders:
        claims, _, shelter, terminal, *_ = found[process.pid]
        if claims and (terminal or process.traits.service) and not any(claim.firm for claim in claims):
            shelter = shelter or "started from a terminal or by a service"
        if process.traits.role == Role.LOGIN:  # it shelters its connection, even one that the job opened
            claims = ()
        for link in process.traits.opened_links if shelter != HOOK and (claims or shelter) else ():
            launch = parse_launch(link)
            offer = Offer(tuple(claim._replace(why=LAUNCH if launch else CONNECTION) for claim in claims), shelter)
            if not launch or (launch.port and launch.serial):
                yield link, offer
            # A site may give every launch the same port. It is this launch's only while its launcher lives, and
            # that is the parent of the remote shells. A pid alone, which containers repeat, carries nothing.
            elif launch.lasting or (process.traits.role == Role.CLIENT and uids.get(process.ppid) == process.uid):
                since = 0 if launch.lasting else snapshot.born(process) - _LAG
                yield link, offer._replace(since=since, until=snapshot.booted + snapshot.uptime)


def standings(
    snapshot: Snapshot, links: Links, known: Sequence[Known], earliest: Mapping[Run, float]
) -> dict[int, Standing]:
    """The standing of each process of one host, by pid."""
    processes = {process.pid: process for process in snapshot.processes}
    sessions = _session_heads(snapshot)
    remembered = {entry.pid: entry for entry in known if entry.boot_id == snapshot.boot_id}
    timed = {link for link in borne(snapshot) if not all(offer.is_timeless for offer in links.get(link, ()))}
    found: dict[int, Standing] = {}
    alike: dict[tuple[int, int, int], Standing] = {}

    def elder(process: Process) -> Process | None:
        """The parent; for an orphan, whoever heads its session, since only descendants can be in that."""
        parent = processes.get(process.ppid)
        if parent is None or parent.pid == 1:
            parent = sessions.get(process.sid)
        return parent if parent and parent is not process and parent.start <= process.start else None

    def settle(process: Process, parent: Process | None) -> Standing:
        above = found.get(parent.pid, _NOTHING) if parent else _NOTHING
        direct = parent is not None and parent.pid == process.ppid
        key = (id(process.traits), process.uid, parent.pid * (1 if direct else -1) if parent else 0)
        if key in alike:
            return alike[key]
        if direct and parent and parent.uid != process.uid:
            above = above._replace(attended=True)
        elif not direct:
            above = above._replace(anchor="", attended=False)
        born = snapshot.born(process)
        bears = process.traits.started_via
        offers = [
            (link, offer) for link in bears for offer in links.get(link, ()) if offer.since <= born <= offer.until
        ]
        standing = _standing(process.traits, above, offers, _memory(process, born, remembered, processes))
        too_old = any(born < earliest.get(claim.run, -math.inf) for claim in standing.claims)
        if too_old and not (standing.anchor or standing.shelter):
            standing = standing._replace(shelter=TOO_OLD)
        if not (remembered or earliest) and timed.isdisjoint(bears):
            alike[key] = standing
        return standing

    for process in snapshot.processes:
        lineage = []
        next_up: Process | None = process
        while next_up and next_up.pid not in found:
            found[next_up.pid] = _NOTHING  # pids used again during a scan could make a loop
            lineage.append((next_up, elder(next_up)))
            next_up = lineage[-1][1]
        for each, parent in reversed(lineage):
            found[each.pid] = settle(each, parent)
    return found


def _session_heads(snapshot: Snapshot) -> dict[int, Process]:
    """Each session's leader. A step daemon's leader has exited, but it has the session to itself."""
    heads = {process.sid: process for process in snapshot.processes if process.pid == process.sid != 1}
    schedulers: dict[int, list[Process]] = {}
    for process in snapshot.processes:
        if process.traits.role in (Role.SUPERVISOR, Role.DAEMON) and process.sid > 1 and process.sid not in heads:
            schedulers.setdefault(process.sid, []).append(process)
    heads.update({sid: alone[0] for sid, alone in schedulers.items() if len(alone) == 1 and alone[0].traits.supervises})
    return heads


def _memory(
    process: Process, born: float, remembered: Mapping[int, Known], processes: Mapping[int, Process]
) -> tuple[Claim, ...]:
    entry = remembered.get(process.pid)
    if entry and (entry.start, entry.uid) == (process.start, process.uid):
        return (entry.claim,)
    leader = remembered.get(process.sid) if process.sid not in processes else None
    if leader and leader.uid == process.uid and leader.start <= process.start and born <= leader.until:
        return (leader.claim._replace(why=DESCENT),)
    return ()


def _standing(
    traits: Traits, above: Standing, offers: Sequence[tuple[str, Offer]], memory: Sequence[Claim]
) -> Standing:
    terminal = traits.terminal or above.terminal
    if traits.supervises:
        return Standing((Claim(traits.supervises, KEPT, True),), KEPT)
    kept = above.claims if above.anchor else ()
    own_shelter = _SHELTERS.get(traits.role, "")

    if traits.cgroup and all(claim.run == traits.cgroup for claim in kept):
        hook = HOOK if HOOK in (above.shelter, own_shelter) else ""
        return Standing((Claim(traits.cgroup, CGROUP, True),), CGROUP, hook, terminal)
    if kept:
        if traits.cgroup:  # one job's scheduler was started inside another job
            kept = strongest((*kept, Claim(traits.cgroup, CGROUP, True)))
        # An interactive job's shell is the job.
        shelter = above.shelter or (own_shelter if traits.role != Role.LOGIN else "")
        return Standing(tuple(claim._replace(why=KEPT) for claim in kept), KEPT, shelter, terminal)
    if traits.role == Role.DAEMON:  # whatever it inherited, what it starts for others is theirs
        return Standing(attended=True)

    claims = [*memory, *([Claim(traits.group, GROUP, True)] if traits.group else ())]
    shelter = above.shelter or own_shelter
    claims += [Claim(run, VARIABLES, False) for run in traits.names]
    claimed = {link for link, offer in offers if offer.claims}
    for link, offer in offers:
        claims += offer.claims
        # A job inherits the connection of the login that submitted it, and gets no shelter from that.
        if link in claimed or not is_connection(link):
            shelter = shelter or offer.shelter
    claims += [claim._replace(why=DESCENT) for claim in above.claims]
    launched = above.launched or any(launch and not launch.lasting for launch in map(parse_launch, traits.started_via))
    return Standing(strongest(claims), "", shelter, terminal, above.attended or traits.service, launched)
