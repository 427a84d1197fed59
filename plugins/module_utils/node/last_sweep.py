# SPDX-License-Identifier: GPL-3.0-or-later
"""The head's note of its last sweep, for `jobwarden status`."""

from __future__ import annotations

import json
import time
from typing import Any

from ..errors import JobwardenError
from . import storage

VERSION = 1
_NAME = "last-sweep.json"
_LONGEST_SWEEP = 3600  # seconds, after which the timer gives up


def write(who: str, summary: str, failed: bool, dry_run: bool) -> None:
    """Note a sweep that has just ended."""
    if dry_run and _has_just_failed_to_act():  # the timer follows its sweep of some hosts with a dry run of all
        return
    note = {
        "version": VERSION,
        "time": time.time(),
        "who": who,
        "summary": summary,
        "failed": failed,
        "dry_run": dry_run,
    }
    storage.make_directory(storage.state_directory())
    storage.write_atomically(storage.state_directory(_NAME), json.dumps(note) + "\n")


def read() -> dict[str, Any] | None:
    """The note, or None if there has been no sweep."""
    path = storage.state_directory(_NAME)
    try:
        with open(path, encoding="utf-8") as file:
            note = json.load(file)
        return {name: note[name] for name in ("time", "who", "summary", "failed", "dry_run")}
    except FileNotFoundError:
        return None
    except (ValueError, LookupError, TypeError):
        raise JobwardenError(f"{path} is damaged. Remove it, or wait for the next sweep to replace it.") from None


def _has_just_failed_to_act() -> bool:
    try:
        last = read()
    except JobwardenError:
        return False
    return bool(last and last["failed"] and not last["dry_run"] and time.time() - last["time"] < _LONGEST_SWEEP)
