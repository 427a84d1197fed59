# SPDX-License-Identifier: GPL-3.0-or-later
"""The outcome of one check."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ..hostlist import fold
from ..text import shorten

OK = "ok"
WARN = "warn"
FAIL = "fail"

Replies = Mapping[str, Mapping[str, Any]]  # each host's answer to the operation `checkup`


class Check(NamedTuple):
    check: str
    status: str
    message: str
    fix: str = ""


class Advice(NamedTuple):
    """A setting that does harm, and what to change."""

    cause: str
    fix: str


def name_hosts(hosts: Iterable[str]) -> str:
    """Hosts as `node[1-16]`, cut short if they are too scattered for a line."""
    return shorten(fold(hosts), 200)
