# SPDX-License-Identifier: GPL-3.0-or-later
"""Host lists in the `node[01-16]` notation."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable

from .errors import UsageError
from .text import shorten

MAX_HOSTS = 200_000

_ITEM = re.compile(r"(?:[^\s,\[\]]|\[\d{1,18}(?:-\d{1,18})?(?:,\d{1,18}(?:-\d{1,18})?)*\])+", re.ASCII)
_LAST_NUMBER = re.compile(r"([^.]*?)(\d+)([^\d.]*(?:\..*)?)", re.ASCII)


def expand(text: str) -> list[str]:
    """`a[1-2],b` gives a1, a2 and b: in the order written, each name once."""
    if _ITEM.sub("", text).replace(",", "").strip():
        raise UsageError(f"{shorten(text, 60)!r} is not a host list such as node[01-16],login1")
    hosts: list[str] = []
    for item in _ITEM.findall(text):
        parts = re.split(r"[\[\]]", item)
        spans = [[_span(span) for span in bracket.split(",")] for bracket in parts[1::2]]
        if len(hosts) + math.prod(sum(len(numbers) for numbers, _ in bracket) for bracket in spans) > MAX_HOSTS:
            raise UsageError(f"{shorten(text, 60)!r} names more than {MAX_HOSTS:,} hosts")
        choices = [[f"{n:0{width}}" for numbers, width in bracket for n in numbers] for bracket in spans]
        for chosen in itertools.product(*choices):
            parts[1::2] = chosen
            hosts.append("".join(parts))
    return list(dict.fromkeys(hosts))


def _span(text: str) -> tuple[range, int]:
    first, _, last = text.partition("-")
    numbers = range(int(first), int(last or first) + 1)
    if not numbers:
        raise UsageError(f"the host range [{text}] runs backwards")
    return numbers, len(first)


def fold(hosts: Iterable[str]) -> str:
    """The reverse of `expand`, sorted."""
    families: dict[tuple[str, str], list[str]] = {}
    for host in sorted(set(hosts), key=natural):
        match = _LAST_NUMBER.fullmatch(host)
        prefix, number, suffix = match.groups() if match else (host, "", "")
        families.setdefault((prefix, suffix if number else "\0"), []).append(number)
    folded = []
    for (prefix, suffix), numbers in families.items():
        spans: list[list[str]] = []
        for number in numbers:
            if spans and number == f"{int(spans[-1][-1]) + 1:0{len(spans[-1][0])}}":
                spans[-1][1:] = [number]
            else:
                spans.append([number])
        inner = ",".join("-".join(span) for span in spans)
        folded.append(prefix + (f"[{inner}]" if len(numbers) > 1 else inner) + suffix.strip("\0"))
    return ",".join(folded)


def natural(name: str) -> list[tuple[int, str]]:
    """A sort key that puts node2 before node10."""
    return [(len(part) if part.isdigit() else 0, part) for part in re.split(r"(\d+)", name)]


def same_host(one: str, other: str) -> bool:
    """Equal names, or a short name and a full one that begins with it."""
    one, other = one.lower(), other.lower()
    return one == other or one.partition(".")[0] == other or other.partition(".")[0] == one


class Names:
    """Finds a host under its short or its full name."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_short: dict[str, list[str]] = {}
        for name in names:
            self._by_short.setdefault(short(name), []).append(name)

    def spellings(self, host: str) -> list[str]:
        return [name for name in self._by_short.get(short(host), ()) if same_host(name, host)]

    def matches(self, host: str) -> list[str]:
        """The very name if it is there, or else its other spellings."""
        found = self.spellings(host)
        return [host] if host in found else found


def short(host: str) -> str:
    """A name without its domain. An IP address has none, and stays whole."""
    first = host.lower().partition(".")[0]
    return host if first.isdigit() and host.replace(".", "").isdigit() else first
