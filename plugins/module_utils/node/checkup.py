# SPDX-License-Identifier: GPL-3.0-or-later
"""What `jobwarden doctor` asks of a host."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from . import audit, commands, settings, signals, storage

PAM_DIRECTORIES = ("/etc/pam.d", "/usr/lib/pam.d", "/usr/etc/pam.d")
_PAM_RULE = re.compile(r"-?(\w+)\s+(\[.*?\]|\S+)\s+(\S+)")
_DEEPEST_INCLUDE = 16  # as in libpam


class PamRule(NamedTuple):
    kind: str  # account, auth, password or session
    module: str  # such as pam_unix; empty for the line that opens a substack
    file: str
    control: str  # such as sufficient or [success=1 default=ignore]
    level: int = 0  # how many substacks it is in


def answer() -> dict[str, Any]:
    """What any host can tell of itself."""
    state, log = storage.state_directory(), audit.directory()
    # A managed log directory is never made: one that is missing is a disk that is not mounted.
    has_log = _has_room(log) and (os.path.isdir(log) or not settings.load()["log_managed"])
    return {
        "python": "{}.{}".format(*sys.version_info),
        "uid": os.geteuid(),
        "pidfd": signals.has_pidfds(),
        "places": {"state": (state, _has_room(state)), "log": (log, has_log)},
        "paused": storage.is_paused(),
        "logins": _logins(),
    }


def _has_room(path: str) -> bool:
    while not os.path.exists(path):
        path = os.path.dirname(path) or "."
    space = os.statvfs(path)
    return os.path.isdir(path) and os.access(path, os.W_OK) and (space.f_bavail > 0 or not space.f_blocks)


def _logins() -> dict[str, Any]:
    """What happens to an ssh login here."""
    questions = (["/usr/sbin/sshd", "-T"], ["loginctl", "show-session"])
    sshd, logind = commands.run_all([commands.Command(argv) for argv in questions], 10, {})
    # Only root can ask sshd. Every distribution turns PAM on, so that is what others assume.
    options = dict(re.findall(r"^(\w+) (.*)$", sshd.stdout, re.MULTILINE))
    return {
        "uses_pam": options.get("usepam") != "no",
        "pam": list(pam_rules(options.get("pamservicename", "sshd"))),
        "has_logind": logind.status == 0,
        "removes_ipc": "RemoveIPC=yes" in logind.stdout.splitlines(),
    }


def pam_rules(name: str, directories: Sequence[str] = PAM_DIRECTORIES, depth: int = 0) -> Iterator[PamRule]:
    """The rules of a PAM service in their order, with those of the files that it includes."""
    paths = [os.path.join(directory, name) for directory in directories]
    path = next((path for path in paths if os.access(path, os.R_OK)), None)
    if path is None or depth > _DEEPEST_INCLUDE:
        return
    with open(path, errors="replace") as file:
        lines = re.sub("#.*", "", file.read()).replace("\\\n", " ").splitlines()
    for line in map(str.strip, lines):
        if included := re.match(r"@include\s+(\S+)", line):
            yield from pam_rules(included[1], directories, depth + 1)
        elif match := _PAM_RULE.match(line):
            kind, control, target = match[1].lower(), match[2].lower(), match[3]
            if control not in ("include", "substack"):
                module = os.path.basename(target).removesuffix(".so")
                yield PamRule(kind, module, path, control)
                continue
            if control == "substack":
                yield PamRule(kind, "", path, control)
            for rule in pam_rules(target, directories, depth + 1):
                if rule.kind == kind:
                    yield rule._replace(level=rule.level + 1) if control == "substack" else rule
