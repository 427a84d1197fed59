# SPDX-License-Identifier: GPL-3.0-or-later
"""The protections that an inventory sets for a host, against runs that nobody asked for: sweeps and event rules.

A protection holds under its bare name and as jobwarden_NAME, whatever the caller says. A value that ends more than
the default counts only from the caller or as jobwarden_NAME. Exemptions add up.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from ..module_utils.errors import UsageError
from ..module_utils.hostlist import fold
from ..module_utils.leftovers.brakes import Brakes
from ..module_utils.text import shorten
from .near_misses import PREFIX, refuse_in_inventory
from .option_specs import Spec, convert, is_blank

Variables = Mapping[str, Any]


class Limit(NamedTuple):
    """An option of which one value is more careful than another."""

    spec: Spec
    most_careful: Callable[[Iterable[Any]], Any]


LIMITS = {
    "enforce": Limit({"type": "bool"}, all),
    "strays": Limit({"choices": ["report", "kill"]}, lambda values: "report" if "report" in values else "kill"),
    "min_age": Limit({"type": "float"}, max),
}
EXEMPTIONS = ("exempt_users", "exempt_groups", "exempt_commands", "exempt_rules")
NAMES = (*LIMITS, *EXEMPTIONS)


def brakes(given: Variables, entries: Mapping[str, Variables], min_age: float = 0) -> Brakes:
    """The brakes of one machine, from the caller's options and the variables of each entry that means the machine."""
    refuse_in_inventory(set().union(*entries.values()), NAMES)
    defaults = _defaults(min_age)
    limits = {name: _limit(name, defaults[name], given, entries) for name in LIMITS}
    exemptions: dict[str, Any] = {}
    for name in EXEMPTIONS:
        values = [given.get(name), *(each.get(key) for each in entries.values() for key in (name, PREFIX + name))]
        exemptions[name] = list(dict.fromkeys(item for value in values for item in _items(name, value)))
    return Brakes(limits["enforce"], limits["strays"] == "kill", limits["min_age"], **exemptions)


def notes(given: Variables, hosts: Mapping[str, Variables], min_age: float) -> list[str]:
    """What was asked for and does not hold, on any of these hosts. A value that cannot be read is raised."""
    found: dict[str, list[str]] = {}
    for name, default in _defaults(min_age).items():
        for host, variables in hosts.items():
            holds = _limit(name, default, given, {host: variables})
            bare = read(name, LIMITS[name].spec, {host: variables})
            if name in given and holds != given[name]:
                found.setdefault(f"the inventory's {name}={_shown(holds)} holds over yours.", []).append(host)
            elif name not in given and bare and holds == default != bare[0]:
                advice = f"{name}={_shown(bare[0])} is ignored, since it would end more. Name it {PREFIX}{name}."
                found.setdefault(f"the inventory's {advice}", []).append(host)
    return [f"{shorten(fold(some), 200)}: {note}" for note, some in found.items()]


def read(variable: str, spec: Spec, hosts: Mapping[str, Variables]) -> list[Any]:
    """The value of a variable on each host that has it."""
    values = []
    for host, variables in hosts.items():
        if not is_blank(value := variables.get(variable)):
            values.append(convert(value, spec, f"{variable} of {host}"))
    return values


def _defaults(min_age: float) -> dict[str, Any]:
    return {"enforce": True, "strays": "report", "min_age": min_age}


def _limit(name: str, default: Any, given: Variables, entries: Mapping[str, Variables]) -> Any:
    spec, most_careful = LIMITS[name]
    meant_for_us = read(PREFIX + name, spec, entries)
    if name in given:
        meant_for_us.append(given[name])
    return most_careful([*(meant_for_us or [default]), *read(name, spec, entries)])


def _items(name: str, value: Any) -> list[str]:
    """Exemptions as people write them. One that is misread exempts nothing, and nobody would notice until too late."""
    if isinstance(value, (list, tuple)):
        return [item for each in value for item in _items(name, each)]
    if isinstance(value, Mapping):
        raise UsageError(f"{name} has the mapping {shorten(str(value), 60)}, and must be a list of texts")
    text = "" if value is None else str(value).strip()
    if re.fullmatch(r"""\[\s*(["']).*\1\s*,?\s*\]""", text):  # -e 'exempt_users=["alice"]' gives text
        try:
            return _items(name, ast.literal_eval(text))
        except (SyntaxError, ValueError):
            return [text]
    if name in ("exempt_users", "exempt_groups"):
        return [bare for word in text.split(",") if (bare := word.strip("[]'\" "))]
    if name == "exempt_commands" and re.fullmatch(r"\[?[^\s,]+(, ?[^\s,]+)+\]?", text):
        return [text, *re.split(", ?", text.strip("[]"))]  # one pattern with commas, or several: exempt both
    return [text] if text else []


def _shown(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).lower()
