# SPDX-License-Identifier: GPL-3.0-or-later
"""How Maui splits maui.cfg into lines, and how it reads the values on them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...errors import JobwardenError
from ..model import Finding

TRUE = ("TRUE", "True", "true", "1", "ON", "YES", "Yes", "yes", "onOn")  # a comma is missing from Maui's own list
FALSE = ("FALSE", "False", "false", "0", "OFF", "Off", "off", "NO", "No", "no")

# A backslash takes the white space after it, and hides the next character from the search for comments.
_LINE = re.compile(r"((?:\\\s*\S?|[^\\#\n])*)(#.*)?\n?", re.ASCII)
# Until the value has begun, = is a space. It begins with the first character after a real space.
_HEAD = re.compile(r"[ =]*(?:[^ =][^ ]*[ =]*)?")
_INCLUDE = re.compile(r"#INCLUDE\s*(\S+)")
_INTEGER = re.compile(r"([+-]?)(?:0[xX]([\da-fA-F]+)|(0[0-7]*)|(\d+))")
_REAL = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
_LONG = 2**63 - 1
_MAX_FILES = 1000


class Line(NamedTuple):
    file: str
    number: int
    indented: bool
    words: tuple[str, ...]  # a comment leaves its # behind, on the word that it touches

    @property
    def name(self) -> str:
        return self.words[0].partition("[")[0]

    @property
    def subscript(self) -> str | None:
        _, bracket, rest = self.words[0].partition("[")
        return rest.partition("]")[0] if bracket else None

    @property
    def value(self) -> str:
        return self.words[1] if len(self.words) > 1 else ""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.number}" if self.number else self.file

    def finding(self, message: str, fix: str) -> Finding:
        return Finding(message, fix, self.file, self.number)


def read(path: str, load: Callable[[str], str | None]) -> tuple[list[Line], list[Finding]]:
    """A file's lines, then those of what it includes. `load` gives None for an included file that is not there."""
    lines: list[Line] = []
    findings = []
    chains = [[path]]
    for chain in chains:  # it grows as we go: Maui appends each included file to the end
        for line, comment in split(chain[-1], load(chain[-1]) or ""):
            if line.words:
                lines.append(line)
            for name in _INCLUDE.findall(comment)[-1:]:
                target = os.path.normpath(os.path.join(os.path.dirname(path), name))
                if target in map(os.path.normpath, chain) or len(chains) > _MAX_FILES:
                    cycle = " -> ".join([*chain, target])
                    raise JobwardenError(f"{line.place}: the includes never end ({cycle}); remove this one")
                if not comment.endswith("\n"):
                    findings.append(line.finding("Maui skips an #INCLUDE that no line end follows", "add one"))
                elif load(target) is None:
                    findings.append(
                        line.finding(f"{target} is not there, so Maui goes on without it", "correct the path")
                    )
                else:
                    chains.append([*chain, target])
    return lines, findings


def split(file: str, text: str) -> Iterator[tuple[Line, str]]:
    """Each line, with its continuations joined, and its comment."""
    number = 1
    for match in _LINE.finditer(text):
        code = _blanked(match[1] + ("#" if match[2] else ""))
        words = tuple(code.split())
        comment = match[0][len(match[1]) :]
        yield Line(file, number, code.startswith(" "), () if words[:1] == ("#",) else words), comment
        number += match[0].count("\n")


def _blanked(code: str) -> str:
    """A continuation, and what Maui cannot print, become spaces too, but not ones that end a name."""
    code = re.sub(r"\\\s*", "\0", code, flags=re.ASCII)
    code = re.sub(r"[^ -~]", "\0", re.sub(r"\s", " ", code, flags=re.ASCII))
    return _HEAD.sub(lambda head: head[0].replace("=", " "), code, count=1).replace("\0", " ")


def integer(text: str) -> tuple[int, str]:
    """C's reading of a whole number, and the text that is left over."""
    match = _INTEGER.match(text)
    if not match:
        return 0, text
    sign, hexadecimal, octal, decimal = match.groups()
    value = int(hexadecimal, 16) if hexadecimal else int(octal, 8) if octal else int(decimal[:30])
    return min(value, _LONG) * (-1 if sign == "-" else 1), text[match.end() :]


def real(text: str) -> tuple[float, str]:
    """C's reading of a finite number, and the text that is left over."""
    match = _REAL.match(text)
    return (float(match[0]), text[match.end() :]) if match and abs(float(match[0])) < 1e100 else (0.0, text)


def int32(value: float) -> float:
    return (value + 2**31) % 2**32 - 2**31


def duration(text: str) -> int:
    """Seconds, or [days:]hours:minutes[:seconds]."""
    if text == "INFINITY":
        return 2_140_000_000
    if ":" not in text:
        return integer(text)[0]
    fields = [int(real(re.split("[.eE]", field)[0])[0]) for field in text.split(":") if field]
    units = (86400, 3600, 60, 1) if len(fields) > 3 else (3600, 60, 1)
    return int(int32(sum(field * unit for field, unit in zip(fields, units))))
