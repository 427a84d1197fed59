# SPDX-License-Identifier: GPL-3.0-or-later
"""Remove the shared memory and session files of ended processes, and name the shared memory that stays.

Users chose these paths, so each must have the name that an MPI or a known library gives it, is removed as its owner,
and is never reached by a link.
"""

from __future__ import annotations

import functools
import os
import re
import stat
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..decide import codec
from ..decide.mpi import files as names
from ..decide.mpi.base import Signature
from ..decide.observation import File
from ..decide.outcome import REMOVED, WOULD_REMOVE, Removal
from ..decide.snapshot import Identity, Snapshot
from . import held_files, proc, session_directories, sysv, timed_reads
from .survey import survey

_IN_USE = "kept: a live process uses it"
_UNKNOWN = "kept: no MPI or known library made it"
_NOTHING_TO_SAY = "", None

_LOCAL = {"tmpfs", "ramfs", "rootfs", "ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "overlay", "hugetlbfs"}
_NOBODY = 65534


def preview(
    files: Sequence[File], members: Sequence[Identity], uids: Sequence[int], clusters: Mapping[str, Sequence[str]]
) -> dict[str, Any]:
    """The handler's `preview_files` operation: what would become of these files and the members', once those ended."""
    snapshot = survey(uids, clusters, with_files=True)
    identities = {(pid, start) for pid, start in members}
    ending = [process for process in snapshot.processes if process.identity in identities]
    every_file = {(uid, path) for uid, path in files} | {(each.uid, path) for each in ending for path in each.files}
    return codec.encode(remove(sorted(every_file), snapshot, {each.pid for each in ending}, dry_run=True))


def remove(
    files: Sequence[File], snapshot: Snapshot, ending: Collection[int] = (), dry_run: bool = False
) -> list[Removal]:
    """What became of each file that exists. `snapshot` shows who is alive, but the pids in `ending` do not count."""
    present = _present(files)
    if not present:
        return []
    used = _in_use([path for _, path in present], snapshot, ending)
    # A live process's own shared memory is none of our business.
    results = [Removal(uid, path, _IN_USE) for uid, path in present if path in used and _is_known(path)]
    for owner in {uid for uid, _ in present}:
        paths = [path for uid, path in present if uid == owner and path not in used]
        for path, answer in timed_reads.each(paths, functools.partial(_remove_as, owner, dry_run)):
            result, size = ("kept: its file system hangs", None) if answer == timed_reads.BLOCKED else answer
            if result:
                results.append(Removal(owner, path, WOULD_REMOVE if dry_run and result == REMOVED else result, size))
    return sorted(results, key=lambda removal: (removal.uid, removal.path))


def _is_known(path: str) -> bool:
    return bool(sysv.objects(path) or names.is_scratch_file(path) or names.session_of(path))


def _present(files: Sequence[File]) -> list[File]:
    mounts = _mounts()
    system_v = [(uid, path) for uid, path in files if sysv.objects(path)]
    local = [
        (uid, path)
        for uid, path in files
        if path.startswith("/") and (_is_known(path) or names.is_shared_memory(path))
        if _file_system(path, mounts) in _LOCAL
    ]
    found = timed_reads.each(local, lambda file: os.path.lexists(file[1]))
    return [file for file, exists in found if exists is True] + system_v


def _mounts() -> dict[str, str]:
    with open(f"{proc.ROOT}/self/mounts", errors="surrogateescape") as file:
        rows = [line.split() for line in file]
    return {re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), row[1]): row[2] for row in rows}


def _file_system(path: str, mounts: dict[str, str]) -> str:
    while path not in mounts and path != "/":
        path = os.path.dirname(path)
    return mounts.get(path, "")


def _in_use(paths: Sequence[str], snapshot: Snapshot, ending: Collection[int]) -> set[str]:
    """Those that any process has open, mapped, as its directory, or named as its own session directory."""
    wanted, directories = set(paths), [path for path in paths if names.session_of(path)]

    def among(held: set[str]) -> list[str]:
        return [*(wanted & held), *(path for path in directories if any(name.startswith(path + "/") for name in held))]

    def held_by(pid: int) -> list[str]:
        try:
            process = proc.stat(pid)
            if not process:
                return []
            directory = proc.memory_directory(process)
            return among({os.readlink(directory + "/cwd"), *held_files.held(directory)})
        except OSError:
            return []

    named = {path for process in snapshot.processes if process.pid not in ending for path in process.files}
    objects = {each for entry in named for each in sysv.objects(entry)}
    used = {*among(named), *(path for path in paths if sysv.objects(path) & objects)}
    for _, found in timed_reads.each([pid for pid in proc.pids() if pid not in ending], held_by):
        used.update(paths if found == timed_reads.BLOCKED else found)
    return used


def _remove_as(uid: int, dry_run: bool, path: str) -> tuple[str, int | None]:
    """The result and the size. Runs in a child, which stays that user."""
    try:
        if os.geteuid() != uid:
            os.setgroups([])
            os.setgid(_NOBODY)
            os.setuid(uid)
        if sysv.objects(path):
            size = sysv.size(path)
            return REMOVED if dry_run or sysv.remove(path) else _IN_USE, size
        *parents, _ = path.split("/")[1:]
        with session_directories.opened(parents, mode=os.O_PATH) as parent:
            return _remove_path(path, parent, dry_run)
    except FileNotFoundError:  # it has gone by itself
        return _NOTHING_TO_SAY
    except NotADirectoryError:
        return "kept: its path goes through a link", None
    except OSError as error:
        return f"kept: {error.strerror}", None


def _remove_path(path: str, parent: int, dry_run: bool) -> tuple[str, int | None]:
    name = os.path.basename(path)
    status = os.lstat(name, dir_fd=parent)
    if status.st_uid != os.geteuid():
        return ("kept: it belongs to someone else", None) if _is_known(path) else _NOTHING_TO_SAY
    if stat.S_ISLNK(status.st_mode):
        return "kept: it is a link", None
    if stat.S_ISDIR(status.st_mode):
        mpi = names.session_of(path)
        return _remove_session(name, parent, mpi, dry_run) if mpi else _NOTHING_TO_SAY
    if not names.is_scratch_file(path):
        return _UNKNOWN, status.st_size
    if not dry_run:
        os.unlink(name, dir_fd=parent)
    return REMOVED, status.st_size


def _remove_session(name: str, parent: int, mpi: Signature, dry_run: bool) -> tuple[str, int | None]:
    with session_directories.opened([name], parent) as directory:
        if os.fstat(directory).st_dev != os.fstat(parent).st_dev:
            return "kept: it is a mount point", None
        found = session_directories.contents(directory, mpi)
        if not dry_run:
            session_directories.remove(directory, found.removable)
    if found.is_removable:
        if not dry_run:
            os.rmdir(name, dir_fd=parent)
        return REMOVED, sum(each.size for each in found.removable)
    if not found.kept:
        return _UNKNOWN, None
    but = ", but for the MPI's own files" if found.removable else ""
    return f"kept{but}: it holds {found.kept[0].path}, which no MPI made", None
