# SPDX-License-Identifier: GPL-3.0-or-later
"""Survey this host: `stat` for every process, and the rest only for those that could matter."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import time
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from typing import Any

from ..decide.runs import Run
from ..decide.snapshot import Process, Site, Snapshot
from . import details, marks, proc, storage, timed_reads, traits
from .details import Details
from .marks.base import Supervision, Suspect

_SUPERVISORS = {name: each for each in marks.ALL for name in each.supervisors}
# A `local` job's supervisor is a shell of its owner's, so it is read anyway.
_SUPERVISOR_NAMES = {name.encode() for name in _SUPERVISORS} - {b"sh"}
_DAEMON_NAMES = {name.encode() for name in traits.DAEMONS}
_CROWD = 1000


def answer(**arguments: Any) -> list[Any]:
    return survey(**arguments).encode()


def survey(
    uids: Collection[int] | None = None,
    clusters: Mapping[str, Sequence[str]] | None = None,
    with_files: bool = False,
    pids: Collection[int] = (),
    with_site: bool = False,
    with_ports: bool = False,
) -> Snapshot:
    """The processes of `uids` (by default, of everyone), those in `pids`, and those around them."""
    glances, vanished = _glances()
    parents = {pid: glanced[0] for pid, glanced in glances.items()}
    children: dict[int, list[int]] = {}
    for pid, parent in parents.items():
        children.setdefault(parent, []).append(pid)
    ours = _descendants([os.getpid()], children)
    own = ours | _ancestors([os.getpid()], parents)

    wanted = set(glances) if uids is None else _candidates(glances, children, uids, pids)
    stats = {pid: proc.parse(pid, *glances[pid]) for pid in wanted}
    found, blocked = _details(stats.values(), with_files)
    if len(wanted) < len(glances) and any(map(_in_job_cgroup, {each.cgroup for each in found.values()})):
        adopted = [proc.parse(pid, *glances[pid]) for pid in glances.keys() - wanted if _in_job_cgroup(_cgroup(pid))]
        more, also_blocked = _details(adopted, with_files)
        found.update(more)
        blocked |= also_blocked
    zombies = {pid for pid in wanted if stats[pid].state in "ZX"}
    # A process shows neither command nor variables for a moment while it exits or execs.
    vanished += len(wanted - found.keys() - blocked - zombies) + sum(not each.command for each in found.values())

    vanished += sum(stats[pid].start > (proc.uptime() - 1) * proc.TICKS for pid in zombies)
    if vanished:
        for stat, fields in _glimpse(uids, glances.keys(), with_files):
            if stat.ppid not in ours:
                stats[stat.pid], found[stat.pid], parents[stat.pid] = stat, fields, stat.ppid

    shown = _ancestors([*found, *blocked, *zombies], parents)
    shown.update({stat.sid for stat in stats.values()} & glances.keys())
    stats = {pid: stats.get(pid) or proc.parse(pid, *glances[pid]) for pid in sorted(shown)}
    clients = any(each.sockets for pid, each in found.items() if pid not in own)
    reading = traits.Reading(
        stats,
        found,
        _supervisions(stats, found, children),
        frozenset(blocked),
        proc.tcp_sockets() if clients else {},
        frozenset(proc.listening_unix_sockets() if clients else ()),
        os.uname().nodename,
        _cgroup(os.getpid()),
        proc.addresses(),
    )
    processes = traits.interpret(reading, clusters or {}, with_files)
    processes = _with_system_v(processes) if with_files else processes
    uptime = proc.uptime()
    identity = os.geteuid(), reading.hostname, proc.boot_id()
    clock = uptime, time.time() - uptime, proc.TICKS
    paused = storage.is_paused()
    site = _site(reading.addresses, found if with_ports else None) if with_site else None
    return Snapshot(processes, sorted(own & shown), *identity, *clock, vanished, paused, site)


def _with_system_v(processes: list[Process]) -> list[Process]:
    sessions = [(p.uid, path) for p in processes for path in p.files if "/lam-" in path]
    if not sessions:
        return processes
    from . import sysv

    elsewhere = {(p.uid, path) for p in processes if p.files and sysv.has_other_ids(p.pid) for path in p.files}
    sessions = [session for session in dict.fromkeys(sessions) if session not in elsewhere]
    found = timed_reads.each(sessions, lambda session: sysv.listed(*session))
    entries = {session: entry for session, entry in found if sysv.objects(entry)}
    return [
        p._replace(files=[*p.files, *(entries[p.uid, path] for path in p.files if (p.uid, path) in entries)])
        for p in processes
    ]


def _site(addresses: Sequence[str], processes: Mapping[int, Details] | None) -> Site:
    """With the ports that are listened on, if given the processes that might do so."""
    clusters = {each.scheduler: name for each in marks.ALL if (name := each.cluster())}
    if processes is None:
        return Site(addresses, clusters)
    sockets = {name: socket for name, socket in proc.tcp_sockets().items() if socket.listening}
    listeners = {socket.uid for socket in sockets.values()} - {0}
    holders: dict[str, int] = {}
    for pid in sorted(pid for pid, each in processes.items() if each.uid in listeners):
        with contextlib.suppress(OSError):
            holders = {**dict.fromkeys(sockets.keys() & proc.open_files(f"{proc.ROOT}/{pid}"), pid), **holders}
    return Site(addresses, clusters, [(s.uid, s.port, holders.get(name, 0)) for name, s in sockets.items()])


def _glances() -> tuple[dict[int, tuple[int, int, bytes, bytes]], int]:
    glances, vanished = {}, 0
    for pid in proc.pids():
        try:
            if glanced := proc.glance(pid):
                glances[pid] = glanced
        except PermissionError:  # /proc is mounted with hidepid
            continue
        except OSError:
            vanished += 1
    return glances, vanished


def _candidates(
    glances: Mapping[int, tuple[int, int, bytes, bytes]],
    children: Mapping[int, Sequence[int]],
    uids: Collection[int],
    pids: Collection[int],
) -> set[int]:
    owners = {pid for pid, glanced in glances.items() if glanced[1] in uids} | (glances.keys() & pids)
    named = {pid for pid, glanced in glances.items() if glanced[2] in _DAEMON_NAMES or glanced[2] in _SUPERVISOR_NAMES}
    daemons = {pid for pid in named if glances[pid][2] in _DAEMON_NAMES}
    # A job's setuid and container processes have other uids. What pid 1 or sshd starts is not its doing.
    return owners | daemons | _descendants((owners | named) - daemons - {1}, children)


def _details(stats: Iterable[proc.Stat], with_files: bool) -> tuple[dict[int, Details], set[int]]:
    found, blocked = {}, set()
    # Newest first: those are the likeliest to be gone in a moment.
    alive = sorted((stat for stat in stats if stat.state not in "ZX"), key=lambda stat: -stat.start)
    read = functools.partial(details.read, with_files=with_files, with_gpus=details.has_gpus())
    # On a crowded host, two readers side by side.
    shares = [alive[::2], alive[1::2]] if len(alive) > _CROWD else [alive]
    readers = itertools.zip_longest(*(timed_reads.each(share, read) for share in shares))
    for stat, fields in filter(None, itertools.chain.from_iterable(readers)):
        if fields == timed_reads.BLOCKED:
            blocked.add(stat.pid)
        elif fields:
            found[stat.pid] = Details(*fields)
    return found, blocked


def _glimpse(uids: Collection[int] | None, seen: Container[int], with_files: bool) -> list[tuple[proc.Stat, Details]]:
    from . import fork_chaser

    ((_, found),) = timed_reads.each([uids], lambda some: fork_chaser.glimpse(some, seen, with_files))
    return [] if found == timed_reads.BLOCKED else [(proc.Stat(*stat), Details(*fields)) for stat, fields in found]


def _supervisions(
    stats: Mapping[int, proc.Stat], found: Mapping[int, Details], children: Mapping[int, Sequence[int]]
) -> dict[int, Supervision]:
    def read(pid: int) -> tuple[Any, ...] | None:
        environments = [details.environment(found[c].variables) for c in children.get(pid, ()) if c in found]
        stat = stats[pid]
        suspect = Suspect(pid, found[pid].uid, stat.start, stat.sid == pid, found[pid].argv, environments)
        supervision = _SUPERVISORS[stat.name].supervision(suspect)
        return (tuple(supervision.run), *supervision[1:]) if supervision else None

    supervisions = {}
    for pid, fields in timed_reads.each([pid for pid in found if stats[pid].name in _SUPERVISORS], read):
        if fields == timed_reads.BLOCKED:  # the spool is on a file server that hangs
            supervisions[pid] = Supervision(Run(_SUPERVISORS[stats[pid].name].scheduler, "?"))
        elif fields:
            supervisions[pid] = Supervision(Run(*fields[0]), *fields[1:])
    return supervisions


def _cgroup(pid: int) -> str:
    try:
        return proc.read(f"{proc.ROOT}/{pid}/cgroup").decode(errors="replace")
    except OSError:
        return ""


@functools.lru_cache(maxsize=256)
def _in_job_cgroup(text: str) -> bool:
    return any(each.in_cgroup(text) for each in marks.ALL)


def _descendants(roots: Iterable[int], children: Mapping[int, Sequence[int]]) -> set[int]:
    """The roots too."""
    found, waiting = set(), list(roots)
    while waiting:
        pid = waiting.pop()
        if pid not in found:
            found.add(pid)
            waiting += children.get(pid, ())
    return found


def _ancestors(leaves: Iterable[int], parents: Mapping[int, int]) -> set[int]:
    """The leaves too."""
    found = set()
    for pid in leaves:
        while pid in parents and pid not in found:
            found.add(pid)
            pid = parents[pid]
    return found
