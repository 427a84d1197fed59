# SPDX-License-Identifier: GPL-3.0-or-later
"""Which processes are left alone along with their descendants: those that a site has exempted, and servers in use."""

from __future__ import annotations

import enum

from .rules import HostRules
from .snapshot import Process, Role, Snapshot


class Exemption(enum.Enum):
    USER = enum.auto()
    GROUP = enum.auto()
    COMMAND = enum.auto()
    RULE = enum.auto()
    IN_USE = enum.auto()


def exempt_processes(snapshot: Snapshot, rules: HostRules) -> dict[int, Exemption]:
    """By pid, the exempt processes and the same user's processes below them."""
    if not any((rules.exempt_uids, rules.exempt_gids, rules.exempt_commands, rules.exempt_processes, rules.in_use)):
        return {}
    found: dict[int, Exemption] = {}
    uids = {process.pid: process.uid for process in snapshot.processes}
    for process in snapshot.oldest_first():
        exemption = _own_exemption(process, rules)
        # Only within one user: exempting root or sshd must not exempt all that they start for others.
        if exemption is None and uids.get(process.ppid) == process.uid:
            exemption = found.get(process.ppid)
        if exemption and process.traits.role != Role.DAEMON:
            found[process.pid] = exemption
    return found


def _own_exemption(process: Process, rules: HostRules) -> Exemption | None:
    if process.uid in rules.exempt_uids:
        return Exemption.USER
    if any(gid in rules.exempt_gids for gid in process.traits.gids):
        return Exemption.GROUP
    if any(_command_matches(process.command, pattern) for pattern in rules.exempt_commands):
        return Exemption.COMMAND
    if process.identity in rules.exempt_processes:
        return Exemption.RULE
    if process.identity in rules.in_use:
        return Exemption.IN_USE
    return None


def _command_matches(command: str, pattern: str) -> bool:
    from fnmatch import fnmatchcase

    program = command.partition(" ")[0]
    return any(fnmatchcase(spelling, pattern) for spelling in (command, program, program.rpartition("/")[2]))
