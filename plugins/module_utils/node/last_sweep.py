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


def write(who: str, summary: str, failed: bool) -> None:
    """Note a sweep that has just ended."""
    note = {"version": VERSION, "time": time.time(), "who": who, "summary": summary, "failed": failed}
    storage.make_directory(storage.state_directory())
    storage.write_atomically(storage.state_directory(_NAME), json.dumps(note) + "\n")


def read() -> dict[str, Any] | None:
    """The note, or None if there has been no sweep."""
    path = storage.state_directory(_NAME)
    try:
        with open(path, encoding="utf-8") as file:
            note = json.load(file)
        return {name: note[name] for name in ("time", "who", "summary", "failed")}
    except FileNotFoundError:
        return None
    except (ValueError, LookupError, TypeError):
        raise JobwardenError(f"{path} is damaged. Remove it, or wait for the next sweep to replace it.") from None
