# SPDX-License-Identifier: GPL-3.0-or-later
"""Remove the shared memory and session files of ended MPI processes.

Users chose these paths, so each must have an MPI's name, is removed as its owner, and is never reached by a link.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import stat
from collections.abc import Iterator, Sequence

from ..decide.snapshot import Snapshot
from . import proc, sysv, timed_reads
from .traits import is_mpi_file

REMOVED = "removed"
_IN_USE = "kept: a live process uses it"

_LOCAL = {"tmpfs", "ramfs", "rootfs", "ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "overlay", "hugetlbfs"}
_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_NOBODY = 65534


def remove(files: Sequence[tuple[int, str]], snapshot: Snapshot) -> list[tuple[int, str, str]]:
    """For each (uid, path) that exists: REMOVED, or why it was kept. `snapshot` shows who is still alive."""
    mounts = _mounts()
    local = [file for file in files if is_mpi_file(file[1]) and _file_system(file[1], mounts) in _LOCAL]
    present = [file for file, found in timed_reads.each(local, lambda file: os.path.lexists(file[1])) if found is True]
    present += [file for file in files if sysv.objects(file[1])]
    if not present:
        return []
    used = _in_use([path for _, path in present], snapshot)
    results = [(uid, path, _IN_USE) for uid, path in present if path in used]
    for owner in {uid for uid, _ in present}:
        paths = [path for uid, path in present if uid == owner and path not in used]
        for path, result in timed_reads.each(paths, functools.partial(_remove_as, owner)):
            if result:
                results.append(
                    (owner, path, "kept: its file system hangs" if result == timed_reads.BLOCKED else result)
                )
    return sorted(results)


def _mounts() -> dict[str, str]:
    with open(f"{proc.ROOT}/self/mounts", errors="surrogateescape") as file:
        rows = [line.split() for line in file]
    return {re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), row[1]): row[2] for row in rows}


def _file_system(path: str, mounts: dict[str, str]) -> str:
    while path not in mounts and path != "/":
        path = os.path.dirname(path)
    return mounts.get(path, "")


def _in_use(paths: Sequence[str], snapshot: Snapshot) -> set[str]:
    """Those that any process has open, mapped, as its directory, or named as its own session directory."""

    def among(names: set[str]) -> list[str]:
        return [path for path in paths if path in names or any(name.startswith(path + "/") for name in names)]

    def held(pid: int) -> list[str]:
        try:
            process = proc.stat(pid)
            if not process:
                return []
            directory = proc.memory_directory(process)
            return among({os.readlink(directory + "/cwd"), *proc.open_files(directory), *proc.mapped_files(directory)})
        except OSError:
            return []

    named = {path for process in snapshot.processes for path in process.files}
    objects = {each for entry in named for each in sysv.objects(entry)}
    used = {*among(named), *(path for path in paths if sysv.objects(path) & objects)}
    for _, found in timed_reads.each(proc.pids(), held):
        used.update(paths if found == timed_reads.BLOCKED else found)
    return used


def _remove_as(uid: int, path: str) -> str:
    """Runs in a child, which stays that user. Empty if the file has gone by itself."""
    try:
        if os.geteuid() != uid:
            os.setgroups([])
            os.setgid(_NOBODY)
            os.setuid(uid)
        if sysv.objects(path):
            return REMOVED if sysv.remove(path) else _IN_USE
        *parents, name = path.split("/")[1:]
        with _walk(parents) as parent:
            if os.lstat(name, dir_fd=parent).st_uid != uid:
                return "kept: it belongs to someone else"
            if stat.S_ISLNK(os.lstat(name, dir_fd=parent).st_mode):
                return "kept: it is a link"
            _remove_tree(name, parent, os.fstat(parent).st_dev)
    except FileNotFoundError:
        return ""
    except NotADirectoryError:
        return "kept: its path goes through a link"
    except (OSError, RecursionError) as error:
        return f"kept: {getattr(error, 'strerror', 'it is too deep')}"
    return REMOVED


@contextlib.contextmanager
def _walk(names: Sequence[str], start: int | None = None) -> Iterator[int]:
    """Open a directory one name at a time, following no link."""
    descriptor = os.open("/" if start is None else ".", os.O_PATH, dir_fd=start)
    try:
        for name in names:
            above, descriptor = descriptor, os.open(name, os.O_PATH | _DIRECTORY, dir_fd=descriptor)
            os.close(above)
        yield descriptor
    finally:
        os.close(descriptor)


def _remove_tree(name: str, parent: int, device: int) -> None:
    status = os.lstat(name, dir_fd=parent)
    if status.st_uid != os.geteuid():
        return
    if not stat.S_ISDIR(status.st_mode):
        os.unlink(name, dir_fd=parent)
    elif status.st_dev == device:
        directory = os.open(name, _DIRECTORY, dir_fd=parent)
        try:
            for entry in os.listdir(directory):
                _remove_tree(entry, directory, device)
        finally:
            os.close(directory)
        os.rmdir(name, dir_fd=parent)
