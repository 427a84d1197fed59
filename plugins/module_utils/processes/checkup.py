# SPDX-License-Identifier: GPL-3.0-or-later
"""What `jobwarden doctor` asks of a host."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import sys
from typing import Any

from .. import storage
from . import signals


def answer() -> dict[str, Any]:
    places = {"state": storage.state_directory(), "log": storage.log_directory()}
    return {
        "python": "{}.{}".format(*sys.version_info),
        "uid": os.geteuid(),
        "pidfd": signals.has_pidfds(),
        "places": {name: (path, _has_room(path)) for name, path in places.items()},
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
