# SPDX-License-Identifier: GPL-3.0-or-later
"""Times and sizes as people write them, with one meaning on every scheduler."""

from __future__ import annotations

import math
import re

from ..errors import UsageError

_CLOCK = re.compile(r"(?:(\d{1,5})-)?(\d{1,6}):([0-5]?\d):([0-5]?\d)", re.ASCII)
_DAYS = re.compile(r"(\d{1,5})-(\d{1,6})(?::([0-5]?\d))?", re.ASCII)  # after days, the first number is hours
_UNITS = re.compile(r"(?:(\d{1,5})d)?(?:(\d{1,6})h)?(?:(\d{1,8})m(?:in)?)?(?:(\d{1,9})s)?", re.ASCII)
_SIZE = re.compile(r"(\d{1,12}(?:\.\d+)?) ?([kmgt])(?:i?b)?", re.ASCII)


def walltime(value: object) -> int:
    """Seconds."""
    text = str(value).strip().lower()
    if re.fullmatch(r"[\d.]+", text):
        raise UsageError(
            f"{text} is a bare number, which is minutes to one scheduler and seconds to another. YAML makes one of an "
            'unquoted 24:00:00 or 24:00, so quote it: "24:00:00". Or give a unit, as in 90m.'
        )
    if two := re.fullmatch(r"(\d{1,6}):([0-5]?\d)", text, re.ASCII):
        first, second = int(two[1]), int(two[2])
        short, long = clock(60 * first + second), clock(3600 * first + 60 * second)
        raise UsageError(f"{text} is ambiguous. Write {short} for {first} minutes or {long} for {first} hours.")
    match = _CLOCK.fullmatch(text) or _DAYS.fullmatch(text) or _UNITS.fullmatch(text.replace(" ", ""))
    seconds = sum(int(n or 0) * unit for n, unit in zip(match.groups(), (86400, 3600, 60, 1))) if match else 0
    if not seconds:
        raise UsageError(
            f"{value!r} is not a length of time. Write 24:00:00, 2h30m or 1-12:00:00, "
            "or leave it out for the site's default."
        )
    return seconds


def clock(seconds: float) -> str:
    """HH:MM:SS, with as many hours as it takes."""
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest:02}"


def clock_seconds(text: str) -> float | None:
    """A scheduler's [DAYS-][[HOURS:]MINUTES:]SECONDS. None for a word such as UNLIMITED or NOT_SET."""
    days, _, rest = text.rpartition("-")
    try:
        parts = reversed(rest.split(":"))
        return 86400.0 * int(days or 0) + sum(int(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400)))
    except ValueError:
        return None


def mebibytes(value: object) -> int:
    match = _SIZE.fullmatch(str(value).strip().lower())
    if not match or not float(match[1]):
        raise UsageError(f"{value!r} is not a size with a unit. Write 500M or 4G.")
    return math.ceil(float(match[1]) * 1024.0 ** ("kmgt".index(match[2]) - 1))
