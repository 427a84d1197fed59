# SPDX-License-Identifier: GPL-3.0-or-later
"""Logs of what was done, as versioned JSON lines."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import pwd
import stat
import time
from collections.abc import Iterable, Mapping
from typing import Any

from ..errors import JobwardenError
from . import settings, storage

VERSION = 1
# Below a managed log directory. Anyone may add a file to it, so only a file's owner says whose entries it holds.
USERS = "users"
# Below any log directory: root's copies, for each user, of the entries about her. Only root can add a file to it.
OWNERS = "owners"
_COPIED_LOGS = ("audit", "signals", "leaks")
# Below the state directory, for entries that the log could not take.
SPILL = "unlogged"

_APPEND = os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
_AUTHPRIV_INFO = 10 << 3 | 6


def timestamp(when: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(when)) + f".{int(when % 1 * 1000):03}Z"


def directory() -> str:
    """Where the caller's entries go."""
    site = settings.load()
    return os.path.join(site["log_dir"], USERS) if site["log_managed"] and os.geteuid() else storage.log_directory()


def append(log: str, entries: Iterable[Mapping[str, object]]) -> None:
    """Add entries to the named log on this host. An entry without a `time` gets the present one."""
    now = timestamp(time.time())
    spelled = [(entry, json.dumps({"version": VERSION, "time": now, **entry}).encode() + b"\n") for entry in entries]
    lines = b"".join(line for _, line in spelled)
    if not lines:
        return
    site = settings.load()
    if site["log_syslog"]:
        _copy_to_syslog(site["log_syslog"], log, lines)
    uid, managed = os.geteuid(), site["log_managed"]
    # Root cannot safely rotate users' files, so each month has its own.
    path = os.path.join(directory(), f"{log}.{uid}.{now[:7]}.jsonl" if managed and uid != 0 else f"{log}.jsonl")
    try:
        if not managed:  # a managed directory that is missing is a disk that is not mounted
            storage.make_directory(os.path.dirname(path))
        _write(_open_among_users(path) if managed and uid != 0 else os.open(path, _APPEND, 0o600), lines)
    except OSError as error:
        raise JobwardenError(f"the log {path} cannot be written: {error.strerror}; {_spill(log, lines)}") from None
    if uid == 0 and log in _COPIED_LOGS:
        _copy_to_owners(log, now[:7], spelled)


def _copy_to_owners(log: str, month: str, spelled: Iterable[tuple[Mapping[str, Any], bytes]]) -> None:
    """Let each user read what root did to her jobs. Root's log is the record, so a failure here stops nothing."""
    by_owner: dict[int | str, list[bytes]] = {}
    for entry, line in spelled:
        if owner := entry.get("uid") or entry.get("owner"):
            by_owner.setdefault(owner, []).append(line)
    for owner, lines in by_owner.items():
        with contextlib.suppress(OSError, KeyError):
            # Only a delete goes by name, and only the head logs one: nodes never wait for a directory service.
            uid = owner if isinstance(owner, int) else pwd.getpwnam(owner).pw_uid
            path = os.path.join(_owners_directory(), f"{log}.{uid}.{month}.jsonl")
            # No lock: the file is the user's, and she could hold it for ever.
            with open(os.open(path, _APPEND, 0o400), "ab", buffering=0) as file:
                os.fchown(file.fileno(), uid, -1)
                file.write(b"".join(lines))


def _owners_directory() -> str:
    """Users may list it, and may pass through the log directory, whose own files are private."""
    logs = storage.log_directory().rstrip("/")
    path = os.path.join(logs, OWNERS)
    if not os.path.isdir(path):
        os.makedirs(path, exist_ok=True)
        os.chmod(path, 0o755)
        if "jobwarden" in os.path.basename(logs):  # any other directory may hold more than our logs
            os.chmod(logs, os.stat(logs).st_mode | 0o011)
    return path


def _open_among_users(path: str) -> int:
    """A file that is ours alone, even if another user has taken its name."""
    with contextlib.suppress(OSError):
        descriptor = os.open(path, _APPEND, 0o600)
        status = os.fstat(descriptor)
        if stat.S_ISREG(status.st_mode) and (status.st_uid, status.st_nlink) == (os.geteuid(), 1):
            return descriptor
        os.close(descriptor)
    return os.open(f"{path.removesuffix('.jsonl')}.{os.urandom(8).hex()}.jsonl", _APPEND | os.O_EXCL, 0o600)


def _write(descriptor: int, lines: bytes) -> None:
    with open(descriptor, "ab") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        size = os.fstat(descriptor).st_size
        # A full disk may have left half a line, which must not spoil the next one.
        torn = size and os.pread(descriptor, 1, size - 1) != b"\n"
        file.write(b"\n" + lines if torn else lines)


def _spill(log: str, lines: bytes) -> str:
    """Keep entries somewhere else, and say what became of them."""
    path = storage.state_directory(SPILL, f"{log}.jsonl")
    try:
        storage.make_directory(os.path.dirname(path))
        _write(os.open(path, _APPEND, 0o600), lines)
    except (OSError, JobwardenError):
        return f"nor can {path}, so the entries were not kept"
    return f"the entries are in {path}"


def _copy_to_syslog(address: str, log: str, lines: bytes) -> None:
    """The file is the record, so a syslog daemon that is down or stuck stops nothing."""
    import socket

    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        syslog.settimeout(1)
        for line in lines.splitlines():
            syslog.sendto(f"<{_AUTHPRIV_INFO}>jobwarden-{log}[{os.getpid()}]: ".encode() + line, address)
