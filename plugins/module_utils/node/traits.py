# SPDX-License-Identifier: GPL-3.0-or-later
"""Turn what was read about a host's processes into traits. Nothing here reads or decides."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..decide import links, mpi
from ..decide.mpi.base import Launch, Signature
from ..decide.mpi.files import session_of
from ..decide.runs import Run
from ..decide.snapshot import Origin, Process, Role, Traits
from . import marks, origins, proc
from .details import MPI_DAEMONS, Details, environment
from .marks.base import Supervision

_REMOTE_LOGINS = {"sshd", "sshd-session", "sshd-auth", "in.rshd"}
_USER_MANAGERS = {"systemd", "(sd-pam)"}
_SCHEDULERS = {name for each in marks.ALL for name in each.daemons}
DAEMONS = _REMOTE_LOGINS | _USER_MANAGERS | _SCHEDULERS
_STARTERS = {name: each for each in marks.ALL for name in each.starters}
_MOST_COPIES = 4
_MULTIPLEXERS = {"tmux: server", "tmux", "screen", "SCREEN", "dtach", "abduco", "zellij", "mosh-server", "Xvnc"}
_SHELLS = {"sh", "bash", "dash", "ksh", "zsh", "csh", "tcsh", "fish"}
_START_UP_FILE = {"--rcfile", "--init-file"}
# They repeat the command of the daemon that they start. Any other process that does is only talking about it.
_CLIENTS = {"ssh", "rsh", "remsh", "qrsh", "srun", "blaunch", "pbs_tmrsh", "pbsdsh", "llspawn"}
_BY_ARGUMENT: dict[str, Signature] = {f"\0{each.argument}": each for each in mpi.ALL if each.argument}
_SERVICE = re.compile(r"^(?:0:|\d+:name=systemd):(/.*\.service)(?:/init\.scope)?$", re.MULTILINE)
_USER_BUS = re.compile(r"/user@\d+\.service/.*dbus(-broker)?\.service$", re.MULTILINE)
_LONGEST_COMMAND = 300


class Reading(NamedTuple):
    """Everything that a survey read."""

    stats: Mapping[int, proc.Stat]
    details: Mapping[int, Details]  # for candidates; their ancestors have only a stat
    supervisions: Mapping[int, Supervision] = {}
    blocked: frozenset[int] = frozenset()
    connections: Mapping[str, proc.Socket] = {}
    unix_listeners: frozenset[str] = frozenset()
    hostname: str = ""
    own_cgroup: str = ""
    addresses: Sequence[str] = ()
    sessions: Mapping[str, origins.Session] = {}


class _Variables(NamedTuple):
    """What one environment says. Ranks share theirs, so it is worked out once."""

    env: Mapping[str, str]
    names: tuple[Run, ...]
    array: Run | None
    restart: int
    hook: bool
    launches: tuple[Launch, ...]
    connection: str


def interpret(reading: Reading, clusters: Mapping[str, Sequence[str]], with_files: bool = False) -> list[Process]:
    """`clusters` gives, for the scheduler that was asked, the names that its cluster goes by."""
    return _Interpreter(reading, clusters, with_files).processes()


class _Interpreter:
    def __init__(self, reading: Reading, clusters: Mapping[str, Sequence[str]], with_files: bool) -> None:
        self.reading = reading
        self.clusters = clusters
        self.with_files = with_files
        self.variables = functools.cache(self._variables)
        self.alike: dict[tuple[object, ...], Traits] = {}
        self.cgroup = functools.cache(self._cgroup)
        stats, details = reading.stats, reading.details
        self.children: dict[int, list[int]] = {}
        for pid in details:
            self.children.setdefault(stats[pid].ppid, []).append(pid)
        # What a job starts through sshd or its scheduler is in their service, and is no service for that.
        entrances = [d.cgroup for pid, d in details.items() if stats[pid].name in DAEMONS - _USER_MANAGERS]
        entrances += [details[pid].cgroup for pid in reading.supervisions if pid in details]
        self.entrances = {unit for text in (*entrances, reading.own_cgroup) for unit in _SERVICE.findall(text)}
        self.supervises = {pid: self._kept(pid, supervision.run) for pid, supervision in reading.supervisions.items()}
        self.groups = {supervision.gid: pid for pid, supervision in reading.supervisions.items() if supervision.gid}
        self.aliases = self._aliases()
        # The client that starts a lasting master keeps a copy of its socket, so it is the socket that is shared.
        masters = [each for pid, each in details.items() if stats[pid].name == "ssh" and self._is_ssh_master(each)]
        self.shared = {name for each in masters for name in each.sockets}
        self.origins = origins.Origins(reading.sessions, reading.addresses)
        # The oldest process that has each cgroup and environment speaks for the rest.
        oldest_last = sorted(details, key=lambda pid: stats[pid].start, reverse=True)
        for (cgroup, variables), pid in {
            (details[pid].cgroup, details[pid].variables): pid for pid in oldest_last
        }.items():
            self.origins.note(stats[pid].start, cgroup, self.variables(variables).env)
        self.origin = functools.cache(self._origin)

    def processes(self) -> list[Process]:
        return [self._process(stat) for stat in self.reading.stats.values()]

    def _process(self, stat: proc.Stat) -> Process:
        details = self.reading.details.get(stat.pid)
        gpus: Sequence[str] = ()
        files: Sequence[str] = ()
        if stat.pid in self.supervises:
            traits = Traits(Role.SUPERVISOR, self.supervises[stat.pid], named_jobs=self._children_names(stat.pid))
        elif details:
            traits = self._under_starter(stat, details, self._traits_once(stat, details))
            gpus, files = details.gpus, self._files(details) if self.with_files else ()
        else:
            traits = Traits(self._role(stat, None), terminal=stat.terminal, unread=stat.pid in self.reading.blocked)
        command = details.command.replace("\0", " ").strip()[:_LONGEST_COMMAND] if details else ""
        uid = details.uid if details else stat.euid
        cpu, memory = stat.cpu / proc.TICKS, stat.pages * proc.PAGE
        command = command or f"[{stat.name}]"
        return Process(
            stat.pid,
            stat.ppid,
            stat.sid,
            uid,
            stat.start,
            stat.state,
            command,
            traits,
            cpu,
            memory,
            gpus,
            files,
            stat.group,
            stat.forked,
        )

    def _under_starter(self, stat: proc.Stat, details: Details, traits: Traits) -> Traits:
        """pbs_mom and sbatchd have no supervisor for each job. A job lives as long as the process that they started."""
        parent = self.reading.stats.get(stat.ppid)
        scheduler = _STARTERS.get(parent.name) if parent else None
        if not scheduler or not self._is_starter(parent):
            return traits
        if stat.name in scheduler.starters:
            return Traits(Role.DAEMON)
        env = self.variables(details.variables).env
        run = scheduler.named(env) if scheduler.variables[0] in env else None
        return traits._replace(supervises=self._ours([run])[0]) if run and run.cluster != "?" else traits

    def _is_starter(self, stat: proc.Stat | None) -> bool:
        """Root's daemon, or a copy of it that has become a job's owner. Any user's program may have the name."""
        for _ in range(_MOST_COPIES):
            if stat is None or stat.name not in _STARTERS:
                return False
            if stat.euid == 0:
                return True
            stat = self.reading.stats.get(stat.ppid)
        return False

    def _traits_once(self, stat: proc.Stat, details: Details) -> Traits:
        """A launch's ranks differ in nothing that their traits depend on."""
        if stat.pid in self.children or stat.ppid in self.supervises or details.sockets or stat.name in DAEMONS:
            return self._traits(stat, details)
        identity = details.uid, details.gids, details.command, details.variables, details.cgroup, details.is_rank
        key = stat.name, stat.terminal, self._group(stat, details) if self.groups else None, identity
        if key not in self.alike:
            self.alike[key] = self._traits(stat, details)
        return self.alike[key]

    def _traits(self, stat: proc.Stat, details: Details) -> Traits:
        said = self.variables(details.variables)
        role = Role.HOOK if said.hook and stat.ppid in self.supervises else self._role(stat, details)
        if role == Role.MPI_DAEMON:
            said = self._as_daemon(stat, details, said)
        opened_links = self._opened_links(stat, details, role, said)
        started_via = [self._link(details.uid, launch) for launch in said.launches]
        if said.connection:
            started_via.append(self._connection(details.uid, said.connection))
        cgroup, unit = self.cgroup(details.cgroup)
        origin = self.origin(details.uid, details.cgroup, details.variables)
        return Traits(
            role=Role.LAUNCHER if not role and not all(map(links.is_connection, opened_links)) else role,
            cgroup=cgroup and self.aliases.get(cgroup, cgroup),
            group=self._group(stat, details),
            named_jobs=said.names,
            array=said.array,
            restart=said.restart,
            opened_links=tuple(opened_links),
            started_via=tuple(started_via),
            terminal=stat.terminal,
            service=self._is_service(unit, origin),
            gids=details.gids,
            mpi_rank=any(each.rank_mark in said.env for each in mpi.ALL if each.rank_mark),
            adopted="/step_extern" in details.cgroup and stat.ppid not in self.supervises,
            origin=origin,
            is_rank=details.is_rank,
            shared_links=tuple(self._connections(details, shared=True)) if role == Role.SHARED_SSH else (),
        )

    def _is_service(self, unit: str, origin: Origin | None) -> bool:
        return bool(unit) and unit not in self.entrances and not (origin and origin.scheduler)

    def _origin(self, uid: int, cgroup: str, variables: tuple[tuple[bytes, bytes], ...]) -> Origin | None:
        return self.origins.of(uid, cgroup, self.variables(variables).env)

    def _opened_links(self, stat: proc.Stat, details: Details, role: str, said: _Variables) -> list[str]:
        if role == Role.MPI_DAEMON:
            return [self._link(details.uid, launch) for launch in said.launches]
        if role == Role.CLIENT:
            return self._client_links(details)
        if role == Role.LOGIN and said.connection:
            return [self._connection(details.uid, said.connection)]
        if role or stat.pid == 1:
            return []
        begun = self._begun(stat, details).difference(said.launches)
        return [*sorted(self._link(details.uid, launch) for launch in begun), *self._connections(details)]

    def _begun(self, stat: proc.Stat, details: Details) -> set[Launch]:
        """mpirun does not show its own launch: it is the process whose children have one that it lacks."""
        begun = {launch for pid in self.children.get(stat.pid, ()) for launch in self._launches(pid, details.uid)}
        if stat.name == "mpiexec":  # smpd's is told the port of daemons that are already there
            begun.update(launch for launch in _in_command(details) if launch.mpi == "smpd")
        return begun

    def _role(self, stat: proc.Stat, details: Details | None) -> str:
        name = stat.name
        supervision = self.reading.supervisions.get(stat.ppid)
        if supervision and supervision.script not in (None, stat.pid) and name not in DAEMONS:
            return Role.HOOK
        if name in DAEMONS and (not details or details.uid == 0 or self._is_unprivileged_daemon(stat, details)):
            return Role.DAEMON
        if details and name.startswith("dbus-") and _USER_BUS.search(details.cgroup):
            return Role.DAEMON  # it comes and goes with the user's systemd
        if name in _MULTIPLEXERS:
            return Role.MULTIPLEXER
        if not details:
            return ""
        if name in _SHELLS and stat.terminal:
            words = [word for before, word in zip(details.argv, details.argv[1:]) if before not in _START_UP_FILE]
            interactive = all(word.startswith("-") and not re.match(r"-\w*c", word) for word in words)
            return Role.LOGIN if interactive else ""
        if name == "ssh" and self._is_ssh_master(details):
            return Role.SHARED_SSH
        return Role.CLIENT if name in _CLIENTS else Role.MPI_DAEMON if _signature(name, details) else ""

    def _is_unprivileged_daemon(self, stat: proc.Stat, details: Details) -> bool:
        """Users run their own sshd, and their programs may happen to have a scheduler daemon's name."""
        if stat.name in _REMOTE_LOGINS:
            parent = self.reading.stats.get(stat.ppid)
            return bool(parent and parent.euid == 0 and parent.name in _REMOTE_LOGINS)
        return stat.name in _USER_MANAGERS or not (len(stat.name) <= 3 or self.variables(details.variables).names)

    def _is_ssh_master(self, details: Details) -> bool:
        listens = bool(details.sockets) and not self.reading.unix_listeners.isdisjoint(details.sockets)
        return listens or details.command.startswith("ssh: ")

    def _variables(self, variables: tuple[tuple[bytes, bytes], ...]) -> _Variables:
        env = environment(variables)
        present = [each for each in marks.ALL if each.variables[0] in env]
        names = self._ours(each.named(env) for each in present)
        # A job that an MPI names is the same job, less its cluster's name.
        known = {run._replace(cluster="") for run in names}
        by_mpi = self._ours(each.job("", env) for each in mpi.ALL)
        names += tuple(run for run in by_mpi if run._replace(cluster="") not in known)
        restart = next((env[each.restart] for each in present if each.restart in env), "0")
        connection = env.get("SSH_CONNECTION", "")
        return _Variables(
            env,
            names,
            next((run for each in present if (run := each.array(env))), None),
            int(restart) if restart.isdecimal() else 0,
            any(env.get(each.hook, "").startswith("epilog") for each in present),
            tuple(launch for each in mpi.ALL if (launch := each.in_environment(env))),
            "" if names and self._ends_elsewhere(connection) else connection,
        )

    def _ends_elsewhere(self, connection: str) -> bool:
        """Then a job's process has only inherited it, from whoever submitted the job, and that may be another job."""
        server = "".join(connection.split(" ")[2:3])
        return "." in server and bool(self.reading.addresses) and server not in self.reading.addresses

    def _ours(self, runs: Iterable[Run | None]) -> tuple[Run, ...]:
        """Blank the cluster of each run, unless it is known to be another one."""
        named = (marks.pbs.as_asked(run, self.clusters) for run in runs if run)
        return tuple(
            run if run.cluster not in self.clusters.get(run.scheduler, [run.cluster]) else run._replace(cluster="")
            for run in named
        )

    def _cgroup(self, text: str) -> tuple[Run | None, str]:
        unit = _SERVICE.search(text)
        return next((run for each in marks.ALL if (run := each.in_cgroup(text))), None), unit[1] if unit else ""

    def _aliases(self) -> dict[Run, Run]:
        """The job behind a cgroup's name. Only its supervisor's word can add a cluster."""
        aliases = {}
        for pid, details in self.reading.details.items():
            cgroup = self.cgroup(details.cgroup)[0]
            if (
                cgroup
                and pid in self.supervises
                and (cgroup.job == self.supervises[pid].job or not cgroup.job.isdecimal())
            ):
                aliases[cgroup] = self.supervises[pid]
            elif cgroup and not cgroup.job.isdecimal():
                said = self.variables(details.variables)
                if any(said.env.get(each.alias) == cgroup.job for each in marks.ALL):
                    aliases.setdefault(cgroup, next((r for r in said.names if r.scheduler == cgroup.scheduler), cgroup))
        return {**{run._replace(cluster=""): run for run in self.supervises.values()}, **aliases}

    def _children_names(self, pid: int) -> tuple[Run, ...]:
        children = [self.reading.details[child] for child in self.children.get(pid, ())]
        return tuple(dict.fromkeys(run for child in children for run in self.variables(child.variables).names))

    def _kept(self, pid: int, run: Run) -> Run:
        """A supervisor does not show its cluster, but the job that it started does."""
        same = [named for named in self._children_names(pid) if named.scheduler == run.scheduler]
        if run.job == "?" and len(same) == 1:
            return same[0]
        same = [named for named in same if named.job == run.job]
        return next((named for named in same if (named.task or "1") == (run.task or "1")), run)

    def _group(self, stat: proc.Stat, details: Details) -> Run | None:
        for gid in details.gids[1:]:
            supervisor = self.groups.get(gid)
            # Groups are handed out again, so an earlier job's leftovers may still have this one.
            if supervisor and stat.start >= self.reading.stats[supervisor].start:
                script = self.reading.details.get(self.reading.supervisions[supervisor].script or 0)
                if script is None or script.uid == details.uid:
                    return self.supervises[supervisor]
        return None

    def _as_daemon(self, stat: proc.Stat, details: Details, said: _Variables) -> _Variables:
        """An MPI daemon names its launch, and perhaps its job, in its command."""
        signature, command = _signature(stat.name, details) or Signature(""), " ".join(details.argv)
        launch = signature.in_command(command) or signature.in_environment(said.env)
        names = said.names
        for run in self._ours([signature.job(command, said.env)]):
            if run._replace(cluster="") not in {name._replace(cluster="") for name in names}:
                names += (run,)
        if launch and not launch.lasting and not names:  # it serves one launch, so its ranks' job is its own
            names = self._children_names(stat.pid)
        return said._replace(names=names, launches=(launch,) if launch else ())

    def _launches(self, pid: int, uid: int) -> Sequence[Launch]:
        details = self.reading.details[pid]
        if details.uid != uid:
            return ()
        if self.reading.stats[pid].name in _CLIENTS or self.reading.stats[pid].name in MPI_DAEMONS:
            return [launch for launch in _in_command(details) if not launch.lasting]
        return self.variables(details.variables).launches

    def _client_links(self, details: Details) -> list[str]:
        return [*(self._link(details.uid, launch) for launch in _in_command(details)), *self._connections(details)]

    def _connections(self, details: Details, shared: bool = False) -> list[str]:
        """The links of a process's sockets: either its own, or those that an ssh master shares with others."""
        found = []
        for name in details.sockets:
            socket = self.reading.connections.get(name)
            if socket and not socket.listening and (name in self.shared) == shared:
                ends = f"{socket.local} {socket.port} {socket.remote} {socket.remote_port}"
                found.append(self._connection(details.uid, ends))
        return found

    def _link(self, uid: int, launch: Launch) -> str:
        return links.for_launch(uid, launch, self.reading.hostname)

    def _connection(self, uid: int, connection: str) -> str:
        return links.for_connection(uid, connection, self.reading.hostname)

    def _files(self, details: Details) -> Sequence[str]:
        env = self.variables(details.variables).env
        command = " ".join(details.argv)
        found = [path for each in mpi.ALL for path in each.directories(env, command, self.reading.hostname)]
        return sorted({*filter(session_of, found), *details.segments})


def _signature(name: str, details: Details) -> Signature | None:
    """The MPI whose daemon this is."""
    for argument, signature in _BY_ARGUMENT.items():
        if argument in details.command:
            return signature
    return MPI_DAEMONS.get(name)


def _in_command(details: Details) -> list[Launch]:
    command = " ".join(details.argv)
    return [launch for each in mpi.ALL if (launch := each.in_command(command))]
