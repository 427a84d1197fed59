# SPDX-License-Identifier: GPL-3.0-or-later
"""Which files an MPI or a library made for one run, by their names. Any other file may be somebody's work."""

from __future__ import annotations

import re
from collections.abc import Iterable

from . import ALL
from .base import Signature

SHARED_MEMORY = "/dev/shm"

_LIBRARIES = {
    # Six lower-case letters are far likelier to be a user's word, as in nccl-output, than mkstemp's choice.
    "NCCL": r"nccl-(?:(?![a-z]{6})[A-Za-z0-9]{6}|shm-(?:send|recv)(?:-[0-9a-f]+)+)",
    "UCX": r"ucx_shm_posix_[0-9a-f]+",
    "libfabric": r"\d+:\d+:\d+",  # pid, uid and endpoint
    "libfabric on EFA": r"fe80:[0-9a-f:]+_[0-9a-f]{4}_[0-9a-f]{8}_[0-9a-f]{4,8}",  # address, queue pair, key and uid
    "libfabric on Omni-Path": r"opx\.shm\.[0-9a-fA-F]{32}-[0-9A-F]{2}\.\d+\.[0-9a-f]+",
    "PSM": r"psm[23]?_shm\.[^/]+",
    # A SharedMemory that was given a name is its user's, and may be meant to outlive the job.
    "Python's multiprocessing": r"psm_[0-9a-f]{8}|sem\.mp-[a-z0-9_]{8}",
}
_FILE_NAMES = [
    *(pattern for each in ALL for pattern in each.file_names),
    *(f"{SHARED_MEMORY}/(?:{pattern})" for pattern in _LIBRARIES.values()),
]


def is_scratch_file(path: str) -> bool:
    """Whether a file has a name that an MPI or a known library gives to what it needs only while it runs."""
    return matches(path, _FILE_NAMES) and _is_plain(path)


def session_of(path: str) -> Signature | None:
    """The MPI whose session directories have such a name. A user can name any directory so."""
    return next((each for each in ALL if matches(path, each.directory_names) and _is_plain(path)), None)


def is_shared_memory(path: str) -> bool:
    """Whether a file takes up the node's memory for as long as it is there."""
    return path.startswith(SHARED_MEMORY + "/") and _is_plain(path)


def matches(path: str, patterns: Iterable[str]) -> bool:
    """Whether one of a Signature's patterns matches the whole path."""
    return any(re.fullmatch(pattern, path, re.ASCII) for pattern in patterns)


def _is_plain(path: str) -> bool:
    return "\0" not in path and not {"", ".", ".."} & set(path.split("/")[1:])
