# SPDX-License-Identifier: GPL-3.0-or-later
"""What `jobwarden doctor` asks of a host."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import sys
from typing import Any

from . import audit, settings, signals, storage


def answer() -> dict[str, Any]:
    state, log = storage.state_directory(), audit.directory()
    # A managed log directory is never made: one that is missing is a disk that is not mounted.
    has_log = _has_room(log) and (os.path.isdir(log) or not settings.load()["log_managed"])
    return {
        "python": "{}.{}".format(*sys.version_info),
        "uid": os.geteuid(),
        "pidfd": signals.has_pidfds(),
        "places": {"state": (state, _has_room(state)), "log": (log, has_log)},
        "paused": storage.is_paused(),
        "adopts": any(map(_adopts, glob.glob("/etc/pam.d/*"))),
    }


def _has_room(path: str) -> bool:
    while not os.path.exists(path):
        path = os.path.dirname(path) or "."
    space = os.statvfs(path)
    return os.path.isdir(path) and os.access(path, os.W_OK) and (space.f_bavail > 0 or not space.f_blocks)


def _adopts(path: str) -> bool:
    with contextlib.suppress(OSError), open(path, errors="replace") as file:
        return bool(re.search(r"^[^#\n]*pam_slurm_adopt", file.read(), re.MULTILINE))
    return False
