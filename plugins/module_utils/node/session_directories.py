# SPDX-License-Identifier: GPL-3.0-or-later
"""What an MPI made in its session directory. A user can name any directory as that, and keep her own work in it."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..decide.mpi.base import Signature
from ..decide.mpi.files import matches

# A user's own `contact.txt` proves no MPI, and she may have directories called 0 and 1.
_COMMON_NAMES = ("contact.txt",)


class Entry(NamedTuple):
    path: str  # from the session directory
    is_directory: bool
    size: int
    is_mpis: bool


class Contents(NamedTuple):
    removable: Sequence[Entry]  # each directory comes after what is in it
    kept: Sequence[Entry]
    is_removable: bool  # the session directory itself


def contents(directory: int, mpi: Signature) -> Contents:
    """Sort what an open session directory holds."""
    entries = list(_entries(directory, mpi, ""))
    telling = [each for each in entries if each.is_mpis and not each.is_directory and each.path not in _COMMON_NAMES]
    if not all(each.is_mpis for each in entries):
        return Contents(telling, [each for each in entries if not each.is_mpis], False)
    # A daemon that is killed as it tidies up leaves only directories. An MPI makes them private.
    is_husk = all(each.is_directory for each in entries) and not os.fstat(directory).st_mode & 0o077
    return Contents(entries, [], True) if telling or is_husk else Contents([], entries, False)


def _entries(directory: int, mpi: Signature, prefix: str) -> Iterator[Entry]:
    """A directory that the MPI did not make is not entered."""
    device = os.fstat(directory).st_dev
    for name in sorted(os.listdir(directory)):
        with contextlib.suppress(FileNotFoundError):
            path, status = prefix + name, os.lstat(name, dir_fd=directory)
            is_directory = stat.S_ISDIR(status.st_mode)
            is_own = status.st_uid == os.geteuid() and not stat.S_ISLNK(status.st_mode)
            if not is_directory:
                yield Entry(path, False, status.st_size, is_own and matches(path, mpi.session_files))
                continue
            is_mpis = is_own and status.st_dev == device and matches(path, mpi.session_directories)
            if is_mpis:
                with opened([name], directory) as below:
                    yield from _entries(below, mpi, path + "/")
            yield Entry(path, True, 0, is_mpis)


def remove(directory: int, entries: Sequence[Entry]) -> None:
    """Remove these entries of an open session directory, and nothing that has appeared since."""
    for entry in entries:
        *parents, name = entry.path.split("/")
        with contextlib.suppress(FileNotFoundError), opened(parents, directory, os.O_PATH) as parent:
            if entry.is_directory:
                os.rmdir(name, dir_fd=parent)
            else:
                os.unlink(name, dir_fd=parent)


@contextlib.contextmanager
def opened(names: Sequence[str], start: int | None = None, mode: int = os.O_RDONLY) -> Iterator[int]:
    """Open a directory one name at a time, from `start` or the root, following no link."""
    descriptor = os.open("/" if start is None else ".", os.O_PATH, dir_fd=start)
    try:
        for name in names:
            above, descriptor = descriptor, os.open(name, mode | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=descriptor)
            os.close(above)
        yield descriptor
    finally:
        os.close(descriptor)
