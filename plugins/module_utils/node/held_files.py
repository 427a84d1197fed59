# SPDX-License-Identifier: GPL-3.0-or-later
"""The files that a process has open or mapped. Reading them may block, so all of this runs under `timed_reads`."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Mapping
from typing import NamedTuple

from ..decide.mpi import files
from . import proc


class _SharedMemory(NamedTuple):
    owners: set[int]
    paths: Mapping[tuple[str, str], str]  # by device and inode, as /proc/PID/maps spells them


def worth_noting(directory: str, uid: int, is_mpi: bool) -> list[str]:
    """The shared memory and the MPI's files that a process holds.

    Maps and descriptors are slow to read, so they are read only if it is an MPI's or its user has shared memory.
    """
    if not is_mpi and uid not in _shared_memory().owners:
        return []
    # Only /tmp is worth matching against the names: most of what a process maps is libraries.
    candidates = (path for path in held(directory) if path.startswith((files.SHARED_MEMORY, "/tmp/")))
    return sorted(path for path in candidates if files.is_shared_memory(path) or files.is_scratch_file(path))


def held(directory: str) -> set[str]:
    """Every file that the process with this directory in /proc has open or mapped, unless it has been deleted."""
    paths = set(proc.open_files(directory))
    known = _shared_memory().paths
    for line in os.fsdecode(proc.read(directory + "/maps")).split("\n"):
        fields = line.split(None, 5)
        if len(fields) == 6:
            _, _, _, device, inode, path = fields
            # A semaphore is mapped under a temporary name, and gets its real one afterwards.
            paths.add(known.get((device, inode), path))
    return {path for path in paths if not path.endswith(" (deleted)")}


@functools.cache
def _shared_memory() -> _SharedMemory:
    """Each reader is a child that serves one scan, so each scan lists the directory afresh, and only once."""
    owners, paths = set(), {}
    with contextlib.suppress(OSError), os.scandir(files.SHARED_MEMORY) as entries:
        for entry in entries:
            with contextlib.suppress(FileNotFoundError):
                status = entry.stat(follow_symlinks=False)
                device = f"{os.major(status.st_dev):02x}:{os.minor(status.st_dev):02x}"
                owners.add(status.st_uid)
                paths[device, str(status.st_ino)] = entry.path
    return _SharedMemory(owners, paths)
