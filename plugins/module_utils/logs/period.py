# SPDX-License-Identifier: GPL-3.0-or-later
"""The start of a period, as people type it."""

from __future__ import annotations

import re
import time
from datetime import datetime

from ..errors import UsageError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_AGO = re.compile(r"(\d{1,9}(?:\.\d+)?) *(s|sec|second|m|min|minute|h|hour|d|day|w|week)s?(?: ago)?", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d.*", re.ASCII)


def start(text: str, now: float) -> float:
    """The time that "7d", "today" or "2025-03-01 14:00" means. A time without a zone is local."""
    text = text.strip()
    if text.lower() in ("today", "yesterday"):
        day = time.localtime(now)
        return time.mktime((day.tm_year, day.tm_mon, day.tm_mday - (text.lower() == "yesterday"), 0, 0, 0, 0, 0, -1))
    if ago := _AGO.fullmatch(text):  # not in upper case: 3M could be months
        return max(now - float(ago[1]) * _UNITS[ago[2][0]], 0)
    try:
        if not _DATE.fullmatch(text):
            raise ValueError(text)
        when = datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()
    except (ValueError, OverflowError):
        raise UsageError(f"since is {text!r}; write it like 30m, 12h, 7d, 2w, today or '2025-03-01 14:00'") from None
    if when > now:
        raise UsageError(f"since is {text!r}, which is in the future")
    return max(when, 0)


def local(when: float) -> str:
    """A time for a person, in this host's zone."""
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(when))
