# SPDX-License-Identifier: GPL-3.0-or-later
"""This host's pause file. That it exists is the pause; what it holds says whose pause it is."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Mapping
from typing import Any

from . import settings, storage

VERSION = 1


def describe() -> dict[str, Any] | None:
    """The pause on this host, or None. A file that was made by hand is the host's own pause, and not the fleet's."""
    if not storage.is_paused():
        return None
    path = settings.load()["pause_file"]
    found = {"fleet": False, "who": "", "reason": "", "since": os.lstat(path).st_mtime}
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError), open(path, encoding="utf-8") as file:
        written = json.load(file)
        found.update(fleet=written["fleet"] is True, who=str(written["who"]), reason=str(written["reason"]))
    return found


def start(note: Mapping[str, Any]) -> dict[str, Any]:
    """Pause this host. The fleet's pause never replaces the host's own, which must outlast it."""
    path, before = settings.load()["pause_file"], describe()
    changed = before is None or (before["fleet"] and not note["fleet"])
    if changed:
        mask = os.umask(0o022)  # Grid Engine's epilog looks for the file as the job's owner
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            storage.write_atomically(path, json.dumps({"version": VERSION, **note}) + "\n", 0o644)
        finally:
            os.umask(mask)
    return {"changed": changed, "pause": describe()}


def end(own_too: bool) -> dict[str, Any]:
    """Lift the fleet's pause here, and with `own_too` any pause."""
    before = describe()
    changed = before is not None and (own_too or before["fleet"])
    if changed:
        with contextlib.suppress(FileNotFoundError):  # hosts may share the file
            os.unlink(settings.load()["pause_file"])
    return {"changed": changed, "pause": describe()}
