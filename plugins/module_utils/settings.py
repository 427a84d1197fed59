# SPDX-License-Identifier: GPL-3.0-or-later
"""Site settings: one JSON file that only root may have written."""

from __future__ import annotations

import functools
import json
import os
from typing import Any

from .errors import JobwardenError

PATH = "/etc/jobwarden/settings.json"

DEFAULTS: dict[str, Any] = {
    "scheduler": "auto",
    "state_dir": "/var/lib/jobwarden",
    "log_dir": "/var/log/jobwarden",
    "min_uid": 1000,
    "python": "/usr/bin/python3",
    # For everything that ends processes unasked: sweeps, epilogs and event rules.
    "pause_file": "/etc/jobwarden/pause",
    "exempt_users": [],
    "exempt_groups": [],
    "exempt_commands": [],
}


@functools.cache
def load() -> dict[str, Any]:
    """This host's settings over the defaults."""
    try:
        with open(PATH, encoding="utf-8-sig") as file:
            status = os.fstat(file.fileno())
            if status.st_uid != 0 or status.st_mode & 0o022:
                raise JobwardenError(f"{PATH} must belong to root and be writable by no one else")
            found = json.load(file)
    except FileNotFoundError:
        return DEFAULTS
    except (OSError, ValueError) as error:
        raise JobwardenError(f"{PATH} cannot be read: {error}") from None
    if not isinstance(found, dict):
        raise JobwardenError(f"{PATH} must hold one JSON object")
    for name, value in found.items():
        if name not in DEFAULTS:
            raise JobwardenError(f"{PATH}: there is no setting {name!r}; there are {', '.join(DEFAULTS)}")
        if type(value) is not type(DEFAULTS[name]):
            raise JobwardenError(f"{PATH}: {name} is {json.dumps(value)}; write it like {json.dumps(DEFAULTS[name])}")
    return {**DEFAULTS, **found}
