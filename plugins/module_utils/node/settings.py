# SPDX-License-Identifier: GPL-3.0-or-later
"""Site settings: one JSON file that only root may have written."""

from __future__ import annotations

import functools
import json
import os
from typing import Any

from ..errors import JobwardenError
from . import typed_json

PATH = "/etc/jobwarden/settings.json"
# The logs role has a file of its own, so that it and the tools role can come and go separately.
LOGS_PATH = "/etc/jobwarden/logs.json"

DEFAULTS: dict[str, Any] = {
    "scheduler": "auto",
    "state_dir": "/var/lib/jobwarden",
    "log_dir": "/var/log/jobwarden",
    "log_managed": False,  # log_dir was made for us, with a place for users' entries
    "log_shared": False,  # the directories beside log_dir are other hosts'
    "log_syslog": "",  # the socket that gets a copy of each entry
    "min_uid": 1000,
    "python": "/usr/bin/python3",
    # For everything that ends processes unasked: sweeps, epilogs and event rules.
    "pause_file": "/etc/jobwarden/pause",
    "enforce": True,  # if not, they only report on this host
    "keep_strays": False,  # no sweep ends a stray on this host
    "min_age": 0,  # seconds; no sweep ends a younger process on this host
    "exempt_users": [],
    "exempt_groups": [],
    "exempt_commands": [],
}


@functools.cache
def load() -> dict[str, Any]:
    """This host's settings over the defaults."""
    return {**DEFAULTS, **_read(PATH), **_read(LOGS_PATH)}


def _read(path: str) -> dict[str, Any]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            status = os.fstat(file.fileno())
            if status.st_uid != 0 or status.st_mode & 0o022:
                raise JobwardenError(f"{path} must belong to root and be writable by no one else")
            return checked(typed_json.loads(file.read(), path), path)
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise JobwardenError(f"{path} cannot be read: {error}") from None


def checked(found: object, source: str) -> dict[str, Any]:
    """Parsed JSON, if it is a set of settings."""
    if not isinstance(found, dict):
        raise JobwardenError(f"{source} must hold one JSON object")
    for name, value in found.items():
        if name not in DEFAULTS:
            raise JobwardenError(f"{source}: there is no setting {name!r}; there are {', '.join(DEFAULTS)}")
        if type(value) is not type(DEFAULTS[name]):
            raise JobwardenError(f"{source}: {name} is {json.dumps(value)}; write it like {json.dumps(DEFAULTS[name])}")
        if isinstance(value, list) and (odd := [item for item in value if type(item) not in (str, int)]):
            raise JobwardenError(f"{source}: {name} holds {json.dumps(odd[0])}; each entry must be text or a number")
    return found
