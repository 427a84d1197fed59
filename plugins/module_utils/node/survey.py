# SPDX-License-Identifier: GPL-3.0-or-later
"""Survey this host: `stat` for every process, and the rest only for those that could matter."""

from __future__ import annotations

import contextlib
import functools
import os
import time
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from typing import Any

from ..decide.runs import Run
from ..decide.snapshot import HostSettings, Process, Site, Snapshot
from . import connections, details, marks, origins, proc, settings, storage, timed_reads, traits
from .details import Details
from .marks.base import Supervision, Suspect

_SUPERVISORS = {name: each for each in marks.ALL for name in each.supervisors}
# A `local` job's supervisor is a shell of its owner's, so it is read anyway.
_SUPERVISOR_NAMES = {name.encode() for name in _SUPERVISORS} - {b"sh"}
_DAEMON_NAMES = {name.encode() for name in traits.DAEMONS}
_LAST_16_BIT_UID = 65535
_NO_SSH_LIBRARY = {"ssh", *traits.DAEMONS, *details.MPI_DAEMONS}
_FEW = 300
_CROWD = 2000
_BATCH = 100
_TIME_TO_DIE = 1.0


def answer(**arguments: Any) -> dict[str, Any]:
    """The handler's `survey` operation."""
    return survey(**arguments).encode()


def survey(
    uids: Collection[int] | None = None,
    clusters: Mapping[str, Sequence[str]] | None = None,
    with_files: bool = False,
    pids: Collection[int] = (),
    with_site: bool = False,
    with_ports: bool = False,
    with_workers: bool = True,
) -> Snapshot:
    """The processes of `uids` (by default, of everyone), those in `pids`, and those around them."""
    scan = _Scan(with_files)
    if not with_workers:
        scan.leave_out_workers()
    scan.read(
        set(scan.glances)
        if uids is None
        else _candidates(scan.glances, scan.children, uids, {*pids, *scan.disguised(uids)})
    )
    scan.read_rest_of_job_cgroups()
    if scan.vanished:
        scan.watch_newest(uids)
    reading = scan.reading()
    processes = traits.interpret(reading, clusters or {}, with_files)
    if with_files:
        processes = _with_system_v(processes)
    uptime = proc.uptime()
    return Snapshot(
        processes=_with_wait_channels(processes, scan.stuck),
        own=sorted(scan.own & reading.stats.keys()),
        uid=os.geteuid(),
        hostname=reading.hostname,
        boot_id=proc.boot_id(),
        uptime=uptime,
        booted=time.time() - uptime,
        ticks=proc.TICKS,
        vanished=scan.vanished,
        paused=storage.is_paused(),
        site=_site(reading.addresses, scan.details if with_ports else None) if with_site else Site(reading.addresses),
        is_partial=1 not in scan.glances,
        settings=_host_settings(),
    )


class _Scan:
    """One pass over /proc."""

    def __init__(self, with_files: bool) -> None:
        self.with_files = with_files
        self.glances, self.vanished = _glances()
        self.parents = {pid: glanced[0] for pid, glanced in self.glances.items()}
        self.children: dict[int, list[int]] = {}
        for pid, parent in self.parents.items():
            self.children.setdefault(parent, []).append(pid)
        self.our_children = _descendants([os.getpid()], self.children)
        self.own = self.our_children | _ancestors([os.getpid()], self.parents)
        self.container_owners = self._container_owners()
        self.stats: dict[int, proc.Stat] = {}
        self.details: dict[int, Details] = {}
        self.unread: set[int] = set()
        self.zombies: set[int] = set()
        self.stuck: set[int] = set()

    def _container_owners(self) -> dict[int, int]:
        """By pid, the user whose rootless container a process with a sub-uid is in."""
        samples = {glanced[1]: pid for pid, glanced in self.glances.items() if glanced[1] > _LAST_16_BIT_UID}
        sub_uids = {uid for uid, pid in samples.items() if proc.namespace_owner(pid) not in (None, 0, uid)}
        # A person from a directory service may have the same number as a sub-uid, so each process is asked.
        owners = {pid: proc.namespace_owner(pid) for pid, glanced in self.glances.items() if glanced[1] in sub_uids}
        return {pid: owner for pid, owner in owners.items() if owner}

    def disguised(self, uids: Collection[int]) -> list[int]:
        """These users' processes that run under another uid: in a container, or setuid and detached."""
        found = [pid for pid, owner in self.container_owners.items() if owner in uids]
        parents = [
            1,
            *(pid for pid, glanced in self.glances.items() if glanced[1] in uids and glanced[2] in _DAEMON_NAMES),
        ]
        for pid in (child for parent in parents for child in self.children.get(parent, ())):
            _, euid, _, _, may_be_setuid = self.glances[pid]
            if may_be_setuid and euid not in uids:
                found.append(pid)
        return found

    def leave_out_workers(self) -> None:
        """Those are the childless processes that a supervised job has started, unless they are in state D."""
        supervisors = [pid for pid, glanced in self.glances.items() if glanced[2] in _SUPERVISOR_NAMES]
        scripts = {child for pid in supervisors for child in self.children.get(pid, ())}
        for pid in _descendants(scripts, self.children) - scripts - self.children.keys() - self.own:
            if not self.glances[pid][3].startswith(b"D"):
                del self.glances[pid]

    def read(self, pids: Collection[int]) -> None:
        """Read these processes whole."""
        stats = {pid: proc.parse(pid, self.glances[pid]) for pid in pids}
        found, blocked = _details(stats.values(), self.with_files)
        zombies = {pid for pid, stat in stats.items() if stat.state in "ZX"}
        stuck = _stuck([pid for pid, stat in stats.items() if stat.state == "D"])
        self.stats.update(stats)
        self.details.update(found)
        for pid in self.container_owners.keys() & found.keys():
            self.details[pid] = found[pid]._replace(uid=self.container_owners[pid])
        self.zombies |= zombies
        self.stuck |= stuck
        # A process that hangs in exit() has let go of its environment, but is not gone.
        self.unread |= blocked | (stuck - found.keys())
        self.vanished += len(stats.keys() - found.keys() - self.unread - zombies)
        # A process shows no command for a moment while it exits or execs.
        self.vanished += sum(not each.command and pid not in stuck for pid, each in found.items())
        self.vanished += sum(stats[pid].start > (proc.uptime() - 1) * proc.TICKS for pid in zombies)

    def read_rest_of_job_cgroups(self) -> None:
        """A job's cgroup may hold processes of any uid."""
        rest = self.glances.keys() - self.stats.keys()
        if rest and any(map(_in_job_cgroup, {each.cgroup for each in self.details.values()})):
            self.read([pid for pid in rest if _in_job_cgroup(_cgroup(pid))])

    def watch_newest(self, uids: Collection[int] | None) -> None:
        """What vanished may live on in a child that was born after the list of pids was read."""
        for stat, fields in _glimpse(uids, self.glances.keys(), self.with_files):
            if stat.ppid not in self.our_children:
                self.stats[stat.pid], self.details[stat.pid], self.parents[stat.pid] = stat, fields, stat.ppid

    def reading(self) -> traits.Reading:
        """The processes that were read, with their ancestors and the leaders of their sessions."""
        shown = _ancestors([*self.details, *self.unread, *self.zombies], self.parents)
        shown.update({stat.sid for stat in self.stats.values()} & self.glances.keys())
        stats = {pid: self.stats.get(pid) or proc.parse(pid, self.glances[pid]) for pid in sorted(shown)}
        has_ssh_clients = any(each.sockets for pid, each in self.details.items() if pid not in self.own)
        networked = self._maybe_networked()
        # The kernel takes longer to list its sockets than we take for all the rest.
        sockets = proc.tcp_sockets() if has_ssh_clients or networked else {}
        self._find_ssh_libraries(networked, sockets)
        unix_sockets = proc.unix_sockets() if has_ssh_clients else {}
        return traits.Reading(
            stats=stats,
            details=self.details,
            supervisions=_supervisions(stats, self.details, self.children),
            blocked=frozenset(self.unread),
            connections=sockets,
            unix_listeners=frozenset(f"socket:[{inode}]" for inode, each in unix_sockets.items() if each.listening),
            hostname=os.uname().nodename,
            own_cgroup=_cgroup(os.getpid()),
            addresses=proc.addresses(),
            sessions=origins.sessions({each.cgroup for each in self.details.values()}),
        )

    def _maybe_networked(self) -> list[int]:
        """Users' processes that may have opened an ssh connection with a library, as paramiko does."""
        min_uid = settings.load()["min_uid"]
        pids = [pid for pid, each in self.details.items() if not each.is_rank and each.uid >= min_uid]
        pids = [pid for pid in pids if self.stats[pid].name not in _NO_SSH_LIBRARY and pid not in self.own]
        return pids if len(pids) > _FEW else [pid for pid in pids if connections.sockets_of(pid)]

    def _find_ssh_libraries(self, pids: Sequence[int], sockets: Mapping[str, proc.Socket]) -> None:
        held = {name for each in self.details.values() for name in each.sockets}
        unheld = connections.to_sshd(sockets).keys() - held
        uids = {sockets[name].uid for name in unheld}
        for pid in pids:
            if self.details[pid].uid in uids:
                its = sorted(unheld.intersection(connections.sockets_of(pid)))
                self.details[pid] = self.details[pid]._replace(sockets=its)


def _stuck(pids: Sequence[int]) -> set[int]:
    """Many processes pass through state D as they die. One that is stuck is still there a moment later."""
    suspects = list(filter(proc.is_stuck, pids))
    end = time.monotonic() + _TIME_TO_DIE
    while suspects and time.monotonic() < end:
        time.sleep(0.02)
        suspects = list(filter(proc.is_stuck, suspects))
    return set(suspects)


def _with_wait_channels(processes: list[Process], stuck: Container[int]) -> list[Process]:
    for index, process in enumerate(processes):
        if process.state == "D" or process.traits.supervises:
            processes[index] = process._replace(wait_channel=proc.wait_channel(process.pid), stuck=process.pid in stuck)
    return processes


def _host_settings() -> HostSettings:
    site = settings.load()
    return HostSettings(
        enforce=site["enforce"],
        keep_strays=site["keep_strays"],
        min_age=site["min_age"],
        exempt_users=tuple(map(str, site["exempt_users"])),
        exempt_groups=tuple(map(str, site["exempt_groups"])),
        exempt_commands=tuple(map(str, site["exempt_commands"])),
        exempt_rules=tuple(map(str, site["exempt_rules"])),
    )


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


def _glances() -> tuple[dict[int, proc.Glance], int]:
    """A glance at every process, and how many were gone before it."""
    pids = proc.pids()
    if len(pids) <= _CROWD:
        return _glance_at(pids)
    glances: dict[int, proc.Glance] = {}
    vanished = 0
    batches = [pids[first : first + _BATCH] for first in range(0, len(pids), _BATCH)]
    for batch, result in timed_reads.side_by_side(batches, _glance_at):
        found, gone = _glance_at(batch) if result == timed_reads.BLOCKED else result
        glances.update(found)
        vanished += gone
    return glances, vanished


def _glance_at(pids: Iterable[int]) -> tuple[dict[int, proc.Glance], int]:
    glances, vanished = {}, 0
    for pid in pids:
        try:
            if glanced := proc.glance(pid):
                glances[pid] = glanced
        except PermissionError:  # /proc is mounted with hidepid
            continue
        except OSError:
            vanished += 1
    return glances, vanished


def _candidates(
    glances: Mapping[int, proc.Glance],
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
    readers = timed_reads.side_by_side if len(alive) > _FEW else timed_reads.each
    for stat, fields in readers(alive, read):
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
        return (tuple(supervision.run), supervision.gid, supervision.script) if supervision else None

    supervisions = {}
    for pid, fields in timed_reads.each([pid for pid in found if stats[pid].name in _SUPERVISORS], read):
        if fields == timed_reads.BLOCKED:  # the spool is on a file server that hangs
            supervisions[pid] = Supervision(Run(_SUPERVISORS[stats[pid].name].scheduler, "?"))
        elif fields:
            run, gid, script = fields
            supervisions[pid] = Supervision(Run(*run), gid, script)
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
