# SPDX-License-Identifier: GPL-3.0-or-later
"""What the roles have put on this host, for `jobwarden status`."""

from __future__ import annotations

import json
import os
import re
import zipfile
from typing import Any

from ..errors import JobwardenError
from . import pause, settings

INSTALLED = "/etc/jobwarden/installed.json"
# On the node's own disk, wherever the tools are: a script that is missing takes the node out of service.
EPILOG = "/etc/jobwarden/epilog"


def describe(scheduler: str) -> dict[str, Any]:
    """The installed version, what the epilog script for this scheduler does, and the host's own brakes."""
    return {
        "version": _version(),
        "epilog": _epilog(f"{EPILOG}-{scheduler}"),
        "enforce": settings.load()["enforce"],
        "pause": pause.describe(),
    }


def _version() -> str | None:
    if not os.path.exists(INSTALLED):
        return None
    try:
        with open(INSTALLED, encoding="utf-8") as file:
            home = json.load(file)["homes"][0]
        with zipfile.ZipFile(f"{home}/current/jobwarden.pyz") as archive:
            return str(re.findall(r"VERSION = .(.+).", archive.read("jobwarden/version.py").decode())[0])
    except (OSError, ValueError, LookupError, zipfile.BadZipFile) as error:
        raise JobwardenError(f"its installation is damaged ({error}); deploy again") from None


def _epilog(script: str) -> str:
    if not os.access(script, os.X_OK):
        return "missing"
    with open(script, errors="replace") as file:
        text = file.read()
    if " epilog --scheduler " not in text:
        return "removed"  # it only calls the site's own
    return "logs" if " --dry-run " in text else "ends"
