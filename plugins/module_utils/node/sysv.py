# SPDX-License-Identifier: GPL-3.0-or-later
"""LAM's System V segments and semaphores. They have no key, and only its session directory lists them.

Grid Engine removes that directory with the job, so a survey notes them, in place of a path: sysv:m7@TIME,s2@TIME.
Ids are used again, and the time is that of the object's last change.
"""

from __future__ import annotations

import errno
import os
import re
import time

from . import proc

PREFIX = "sysv:"
_IPC_RMID = 0
_DETACH_TIME = 0.5  # a rank that the scheduler killed may still be letting go of its memory


def listed(uid: int, directory: str) -> str:
    """The entry for those of the user's that the directory lists; empty if there are none. It may block."""
    try:
        descriptor = os.open(f"{directory}/lam-registry", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        with open(descriptor, "rb", buffering=0) as file:
            text = (file.read(1 << 16) or b"").decode(errors="replace")
        ids = {kind + number for kind, number in re.findall(r"^([ms]) (\d+)$", text, re.MULTILINE)}
        found = [name for name in _keyless(uid) if name.partition("@")[0] in ids]
    except OSError:
        return ""
    return PREFIX + ",".join(found) if found else ""


def has_other_ids(pid: int) -> bool:
    """In another IPC namespace, as in a container, the same ids mean other objects. If it cannot be told, it may."""
    try:
        return os.readlink(f"{proc.ROOT}/{pid}/ns/ipc") != os.readlink(f"{proc.ROOT}/self/ns/ipc")
    except OSError:
        return True


def objects(entry: str) -> set[str]:
    """Empty for a path."""
    return set(entry.removeprefix(PREFIX).split(",")) if entry.startswith(PREFIX) else set()


def size(entry: str) -> int:
    """The bytes in those that are the caller's. FileNotFoundError if all are gone."""
    return sum(int(row.get("size", 0)) for row in _present(entry).values())


def remove(entry: str) -> bool:
    """Those that are the caller's. False if a segment is still attached; FileNotFoundError if all are gone."""
    end = time.monotonic() + _DETACH_TIME
    while True:
        present = _present(entry)
        if all(row.get("nattch", "0") == "0" for row in present.values()):
            break
        if time.monotonic() > end:
            return False
        time.sleep(0.01)
    try:
        import ctypes
    except ImportError:
        raise OSError(errno.ENOSYS, "this host's Python has no ctypes") from None

    libc = ctypes.CDLL(None, use_errno=True)
    for row in present.values():
        if "shmid" in row:
            libc.shmctl(int(row["shmid"]), _IPC_RMID, None)
        else:
            libc.semctl(int(row["semid"]), 0, _IPC_RMID)
    if present.keys() & _keyless(os.geteuid()).keys():
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return True


def _present(entry: str) -> dict[str, dict[str, str]]:
    present = {name: row for name, row in _keyless(os.geteuid()).items() if name in objects(entry)}
    if not present:
        raise FileNotFoundError(entry)
    return present


def _keyless(uid: int) -> dict[str, dict[str, str]]:
    found = {}
    for letter, kind in (("m", "shm"), ("s", "sem")):
        with open(f"{proc.ROOT}/sysvipc/{kind}") as file:
            header, *lines = (line.split() for line in file)
        for row in (dict(zip(header, line)) for line in lines):
            if row["key"] == "0" and int(row["cuid"]) == uid:
                found[f"{letter}{row[kind + 'id']}@{row['ctime']}"] = row
    return found
