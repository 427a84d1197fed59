# SPDX-License-Identifier: GPL-3.0-or-later
"""What the handler does on the head's behalf: the other end of `Head`."""

from __future__ import annotations

import os
import pwd
import time
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from ..errors import JobwardenError
from . import commands as runner
from . import settings

_SECONDS_TO_RESOLVE = 20
_LOCATING = ("SGE_ROOT", "SGE_CELL", "SLURM_CONF", "PBS_", "LSF_", "LOADL_", "MOAB")


def facts(environment: Mapping[str, str]) -> list[object]:
    uid = os.geteuid()
    try:
        account = pwd.getpwuid(uid)
        who, home = account.pw_name, account.pw_dir
    except KeyError:
        who, home = str(uid), "/"
    if uid == 0 and os.environ.get("SUDO_USER", who) != who:
        who += f" (sudo from {os.environ['SUDO_USER']})"
    variables = {name: value for name, value in {**os.environ, **environment}.items() if name.startswith(_LOCATING)}
    return [os.uname().nodename, uid, who, time.time(), home, variables, settings.load()]


def run(commands: Sequence[Sequence[Any]], timeout: float, environment: Mapping[str, str]) -> list[runner.Output]:
    return runner.run_all([runner.Command(*command) for command in commands], timeout, environment)


def read(paths: Sequence[str]) -> list[str | None]:
    texts: list[str | None] = []
    for path in paths:
        try:
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                texts.append(file.read(1 << 20))
        except (FileNotFoundError, NotADirectoryError):
            texts.append(None)
        except OSError as error:
            raise JobwardenError(f"{path} cannot be read: {error.strerror}") from None
    return texts


def installed(programs: Sequence[str], environment: Mapping[str, str]) -> list[str]:
    path = os.get_exec_path({**os.environ, **environment})
    return [name for name in programs if any(os.access(os.path.join(place, name), os.X_OK) for place in path)]


def uids(users: Sequence[str]) -> dict[str, int | None]:
    found: dict[str, int | None] = {}
    for user in users:
        try:
            found[user] = pwd.getpwnam(user).pw_uid
        except (KeyError, ValueError):
            found[user] = int(user) if user.isascii() and user.isdigit() else None
    return found


def users(uids: Sequence[int]) -> dict[str, str]:
    found = {}
    for uid in uids:
        try:
            found[str(uid)] = pwd.getpwuid(uid).pw_name
        except KeyError:
            found[str(uid)] = str(uid)
    return found


def groups(groups: Sequence[str]) -> dict[str, tuple[int, list[int]] | None]:
    """Each group's gid and the uids of its members: a job's processes need not carry all of their user's groups."""
    import grp

    found: dict[str, tuple[int, list[int]] | None] = {}
    for name in groups:
        try:
            group = grp.getgrnam(name)
            found[name] = group.gr_gid, [uid for uid in uids(group.gr_mem).values() if uid is not None]
        except (KeyError, ValueError):
            found[name] = (int(name), []) if name.isascii() and name.isdigit() else None
    return found


def host_names(addresses: Sequence[str]) -> dict[str, list[str]]:
    import socket

    found = {}
    end = time.monotonic() + 10  # users' processes chose these addresses, and a name server can be slow to say no
    for address in takewhile(lambda _: time.monotonic() < end, addresses):
        try:
            name, aliases, _ = socket.gethostbyaddr(address)
            found[address] = [name, *aliases]
        except (OSError, ValueError):
            found[address] = []
    return found


def addresses(names: Sequence[str]) -> dict[str, list[str]]:
    """The IP addresses of each name, but for loopback ones, which every machine has. An address gives itself."""
    import socket
    from concurrent.futures import ThreadPoolExecutor

    end = time.monotonic() + _SECONDS_TO_RESOLVE

    def resolve(name: str) -> list[str]:
        if time.monotonic() > end:  # any name may be a protected host's alias, so none can be passed over
            raise JobwardenError(f"its name server had not resolved {len(names)} hosts after {_SECONDS_TO_RESOLVE} s")
        try:
            found = {str(each[4][0]) for each in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)}
        except (OSError, ValueError):
            return []
        return sorted(address for address in found if not address.startswith("127.") and address != "::1")

    with ThreadPoolExecutor(32) as threads:  # a name server can be slow to say no
        return dict(zip(names, threads.map(resolve, names)))


def people(uids: Sequence[int]) -> list[int]:
    """Those whose accounts have a login shell."""
    found = []
    for uid in uids:
        try:
            if os.path.basename(pwd.getpwuid(uid).pw_shell) not in ("nologin", "false", "sync"):
                found.append(uid)
        except KeyError:
            continue
    return found
