# SPDX-License-Identifier: GPL-3.0-or-later
"""Read qconf's replies."""

from __future__ import annotations

import re
from typing import NamedTuple

from ...errors import SchedulerError
from ...node.commands import Command
from . import seconds

NUMERIC = ("INT", "DOUBLE", "MEMORY", "TIME", "BOOL")

_MULTIPLIERS = {"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "K": 2.0**10, "M": 2.0**20, "G": 2.0**30, "T": 2.0**40}


class Complex(NamedTuple):
    name: str
    shortcut: str
    type: str


def command(*options: str) -> Command:
    """qconf takes any number of requests at once, and answers them in order."""
    return Command(["qconf", *options], {"SGE_SINGLE_LINE": "1"})


def objects(text: str, first: str) -> list[dict[str, str]]:
    """Objects of one kind, each of which begins with the attribute `first`."""
    found: list[dict[str, str]] = []
    for name, value in re.findall(r"^[ \t]*(\w+)[ \t]+(.*?)[ \t]*$", re.sub(r"\s*\\\n\s*", " ", text), re.MULTILINE):
        if name == first:
            found.append({})
        if not found:
            raise SchedulerError(f"qconf's reply begins with {name}, and {first} was expected")
        found[-1][name] = value
    return found


def one_object(text: str, first: str) -> dict[str, str]:
    found = objects(text, first)
    if len(found) != 1:
        raise SchedulerError(f"qconf's reply is cut short: it has no {first}")
    return found[0]


def complexes(text: str) -> list[Complex]:
    """`qconf -sc`."""
    rows = [line.split() for line in text.splitlines() if line.strip() and not line.startswith("#")]
    if not rows or min(map(len, rows)) < 3:
        raise SchedulerError("qconf's list of complexes is cut short")
    return [Complex(*row[:3]) for row in rows]


def names(value: str) -> list[str]:
    """All that an attribute lists, for any host: `a b,[node1=c]` gives a, b and c."""
    return [name for name in re.findall(r"[^\s,\]]+", re.sub(r"\[[^=]*=", " ", value)) if name.upper() != "NONE"]


def amount(kind: str, text: str) -> float:
    """The value of a complex of a NUMERIC type. Raises ValueError."""
    if kind == "BOOL":
        return float(text.upper() in ("TRUE", "1"))
    if ":" in text or text.upper() == "INFINITY":
        return seconds(text)
    digits, multiplier = (text[:-1], _MULTIPLIERS[text[-1]]) if text[-1:] in _MULTIPLIERS else (text, 1)
    return (float.fromhex(digits) if digits.lower().startswith("0x") else float(digits)) * multiplier


def spelling(kind: str, text: str) -> str:
    """One way to write a value, whichever way it was written."""
    if kind not in NUMERIC:
        return text.lower() if kind in ("CSTRING", "HOST") else text
    try:
        value = amount(kind, text)
    except ValueError:
        return text
    if kind == "BOOL":
        return "true" if value else "false"
    if not value.is_integer():
        return repr(value)
    units = [unit for unit in "TGMK" if kind == "MEMORY" and value and value % _MULTIPLIERS[unit] == 0]
    return f"{int(value / _MULTIPLIERS[units[0]])}{units[0]}" if units else str(int(value))
