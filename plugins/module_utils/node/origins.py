# SPDX-License-Identifier: GPL-3.0-or-later
"""Where each process was born: in the scheduler's service, or in an ssh session. It cannot change that itself."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Mapping, Sequence

from ..decide.snapshot import Origin
from . import proc

SESSIONS = "/run/systemd/sessions"

_SYSTEMD_PATH = re.compile(r"^(?:0:|\d+:name=systemd):(/.*)$", re.MULTILINE)
_SESSION = re.compile(r"/user-\d+\.slice/session-(\w+)\.scope$")
# The units in which the schedulers' node daemons run, and with them all that the schedulers do not move elsewhere.
_SCHEDULER_UNITS = {
    "slurm": r"(slurmd[^/]*\.service|[^/]*slurmstepd\.scope)",
    "gridengine": r"(gridengine-exec|sge_?execd)[^/]*\.service",
    "pbs": r"pbs\.service",
    "torque": r"(pbs_mom|torque-mom)\.service",
    "lsf": r"lsfd[^/]*\.service",
}

# A logind session's uid, the address that its ssh came from, and its start in ticks after boot, or 0 if not known.
Session = tuple[int, str, int]


def sessions(cgroups: Iterable[str]) -> dict[str, Session]:
    """By the text of each /proc/PID/cgroup that is in one, the ssh session that logind has on record."""
    found = {}
    for text in cgroups:
        scope = _SESSION.search(_systemd_path(text))
        if scope and (session := _read_session(scope[1])):
            found[text] = session
    return found


def _read_session(name: str) -> Session | None:
    # logind's bus would give the same, at the price of a program to start on every visit.
    try:
        with open(f"{SESSIONS}/{name}", errors="replace") as file:
            fields = dict(line.rstrip("\n").partition("=")[::2] for line in file)
        if fields["SERVICE"].startswith("sshd"):
            since = 0 if _has_slept() else int(fields["MONOTONIC"]) * proc.TICKS // 1_000_000
            return int(fields["UID"]), fields["REMOTE_HOST"], since
    except (OSError, KeyError, ValueError):
        pass
    return None


def _has_slept() -> bool:
    """logind's clock stands still while a host is suspended, so its times would fall in some earlier job."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) - time.clock_gettime(time.CLOCK_MONOTONIC) > 1


def _systemd_path(cgroup: str) -> str:
    """With two hierarchies, systemd's is the one that has a unit in it."""
    return max(_SYSTEMD_PATH.findall(cgroup), key=len, default="")


class Origins:
    """All processes of one session share its origin, so they are first noted and then asked about."""

    def __init__(self, known_sessions: Mapping[str, Session], addresses: Sequence[str]) -> None:
        self._sessions, self._addresses = known_sessions, addresses
        self._first_start: dict[str, int] = {}
        self._with_terminal: set[object] = set()

    def note(self, start: int, cgroup: str, env: Mapping[str, str]) -> None:
        """Count one process."""
        connection = env.get("SSH_CONNECTION", "")
        self._first_start[connection] = min(start, self._first_start.get(connection, start))
        # logind does not record an ssh session's terminal. A rank may have that of whoever submitted its job.
        if "SSH_TTY" in env and (not connection or self._ends_here(connection)):
            self._with_terminal.update([connection, self._sessions.get(cgroup)])

    def of(self, uid: int, cgroup: str, env: Mapping[str, str]) -> Origin | None:
        """The origin of a process that has been noted, if it can be told."""
        session = self._sessions.get(cgroup)
        if session and session[0] == uid:
            _, source, since = session
            return Origin(source=source, since=since, terminal=session in self._with_terminal)
        path = _systemd_path(cgroup)
        for scheduler, unit in _SCHEDULER_UNITS.items():
            if "/system.slice/" in path and re.search(rf"/system\.slice/{unit}", path):
                return Origin(scheduler=scheduler)
        if "/user@" in path:  # whatever it inherited, the user's own systemd started it
            return None
        return self._by_variable(env.get("SSH_CONNECTION", ""))

    def _by_variable(self, connection: str) -> Origin | None:
        if not self._ends_here(connection):
            return None
        source = connection.partition(" ")[0]
        return Origin(source=source, since=self._first_start[connection], terminal=connection in self._with_terminal)

    def _ends_here(self, connection: str) -> bool:
        """If not, it was inherited: a job has the connection of whoever submitted it."""
        words = connection.split(" ")
        return len(words) == 4 and self._is_ours(words[2])

    def _is_ours(self, address: str) -> bool:
        if ":" not in address:
            return address in self._addresses
        from ..decide.origins import spelled_as_a_survey_does

        return spelled_as_a_survey_does(address) in self._addresses
