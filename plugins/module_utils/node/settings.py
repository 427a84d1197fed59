# SPDX-License-Identifier: GPL-3.0-or-later
"""Site settings: one JSON file that only root may have written."""

from __future__ import annotations

import functools
import json
import os
from typing import Any

from ..errors import JobwardenError
from . import typed_json

VERSION = 1  # of both files; one that names none is version 1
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
    "notice_command": "",  # it gets a JSON notice for each job whose leftovers were ended
    "epilog_metrics": "",  # the file in which a node's epilogs count their work, for Prometheus
    "min_uid": 1000,
    "python": "/usr/bin/python3",  # with this value, a newer one is looked for if it is missing or too old
    "harmless_complaints": [],  # a scheduler's answer is trusted despite a line that has any of these texts
    "login_hosts": [],  # besides the head: an ssh from one of these is a person's, even if the host also runs jobs
    # For everything that ends processes unasked: sweeps, epilogs and event rules.
    "pause_file": "/etc/jobwarden/pause",
    "enforce": True,  # if not, they only report on this host
    "keep_strays": False,  # no sweep ends a stray on this host
    "min_age": 0,  # seconds; no sweep ends a younger process on this host
    "exempt_users": [],
    "exempt_groups": [],
    "exempt_commands": [],
    "exempt_rules": [],
}
# A relative path would mean another file in each working directory, and a pause would not be seen.
_ABSOLUTE = ("state_dir", "log_dir", "pause_file")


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
    """The settings in parsed JSON, with the blanks around each text removed."""
    if not isinstance(found, dict):
        raise JobwardenError(f"{source} must hold one JSON object")
    version = found.get("version", VERSION)
    if version != VERSION:
        raise JobwardenError(f"{source}: version is {json.dumps(version)}; this jobwarden reads the number {VERSION}")
    return {name: _value(name, value, source) for name, value in found.items() if name != "version"}


def _value(name: str, value: Any, source: str) -> Any:
    if name not in DEFAULTS:
        raise JobwardenError(f"{source}: there is no setting {name!r}; there are {', '.join(DEFAULTS)}")
    kinds = (int, float) if name == "min_age" else (type(DEFAULTS[name]),)
    if type(value) not in kinds or (type(value) in (int, float) and not 0 <= value < float("inf")):
        raise JobwardenError(f"{source}: {name} is {json.dumps(value)}; write it like {json.dumps(DEFAULTS[name])}")
    if isinstance(value, list):
        return [_entry(name, entry, source) for entry in value]
    if isinstance(value, str):
        value = value.strip()
    if (name in _ABSOLUTE or (name == "epilog_metrics" and value)) and not value.startswith("/"):
        raise JobwardenError(f"{source}: {name} is {json.dumps(value)}; it must be an absolute path")
    return value


def _entry(name: str, entry: object, source: str) -> str | int:
    """One entry of a list. An exemption that can match nothing would protect nothing, and say nothing."""
    if type(entry) is int:
        return entry
    if not isinstance(entry, str):
        raise JobwardenError(f"{source}: {name} holds {json.dumps(entry)}; each entry must be text or a number")
    if not entry.strip().isprintable():
        raise JobwardenError(f"{source}: {name} holds {json.dumps(entry)}, which has a hidden character; retype it")
    return entry.strip()
