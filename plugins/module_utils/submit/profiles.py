# SPDX-License-Identifier: GPL-3.0-or-later
"""Site profiles: reading them, and finding the one for this host."""

from __future__ import annotations

import contextlib
import fnmatch
import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from .. import schedulers
from ..errors import JobwardenError, UsageError
from ..hosts.head import Head
from ..node import typed_json
from ..schedulers import description, units
from ..schedulers.base import Scheduler
from ..schedulers.description import count, flag, text, words
from .sites import SHIPPED

DIRECTORY = "/etc/jobwarden/profiles"
VERSION = 1


class Parameter(NamedTuple):
    default: str
    choices: tuple[str, ...] = ()  # empty for any value


class Limits(NamedTuple):
    """Those of a site, of one of its partitions, or of its interactive jobs. 0 is no limit."""

    max_processes: int = 0
    max_per_node: int = 0
    max_nodes: int = 0
    max_walltime: int = 0
    parameters: Mapping[str, Parameter] = {}


class Profile(NamedTuple):
    name: str = ""
    scheduler: str = "auto"
    hosts: tuple[str, ...] = ()
    host_variables: Mapping[str, str] = {}
    limits: Limits = Limits()
    partitions: Mapping[str, Limits] = {}
    interactive_limits: Limits = Limits()
    defaults: Mapping[str, object] = {}
    interactive_defaults: Mapping[str, object] = {}
    required: tuple[str, ...] = ()
    even: bool = False
    cores: int = 0
    workspace_days: int = 0
    warning: str = ""
    unused: tuple[str, ...] = ()  # sentences on what an admin's file has and no job would be touched by

    def claims(self, hostname: str) -> bool:
        named = any(fnmatch.fnmatchcase(hostname.lower(), pattern.lower()) for pattern in self.hosts)
        return named and all(os.environ.get(name) == value for name, value in self.host_variables.items())


def locate(head: Head, site: str | None, scheduler: str | None, shipped: bool = False) -> tuple[Scheduler, Profile]:
    """Where jobs go. With no site named, the host's name may pick an admin's profile, or a `shipped` one."""
    asked = None if scheduler == "auto" else scheduler
    if site:
        profile = load(site)
        if asked and profile.scheduler not in (asked, "auto"):
            raise UsageError(f"the site {site} runs {profile.scheduler}, not {asked}")
    else:
        known = (load(name) for name in (*_local_names(), *(SHIPPED if shipped else ())))
        fitting = (each for each in known if each.claims(head.facts.hostname))
        profile = next((each for each in fitting if not asked or each.scheduler in (asked, "auto")), Profile())
    return schedulers.choose(head, asked or profile.scheduler), profile


def names() -> list[str]:
    return list(dict.fromkeys([*_local_names(), *SHIPPED, *schedulers.NAMES]))


def load(name: str) -> Profile:
    """An admin's profile, a shipped one, or a scheduler's name for no limits at all."""
    if name in _local_names():
        return read(os.path.join(DIRECTORY, f"{name}.json"))
    if name in SHIPPED:
        return parse(name, SHIPPED[name])
    if name in schedulers.NAMES:
        return Profile(name, name)
    raise UsageError(f"there is no site {name!r}; choose from {', '.join(names())}, or add one in {DIRECTORY}")


def _local_names() -> list[str]:
    try:
        files = os.listdir(DIRECTORY)
    except FileNotFoundError:
        return []
    except OSError as error:
        raise JobwardenError(f"{DIRECTORY} cannot be read: {error.strerror}") from None
    return sorted(name.removesuffix(".json") for name in files if name.endswith(".json") and name[0] != ".")


def read(path: str) -> Profile:
    try:
        with open(path, encoding="utf-8-sig") as file:
            profile = parse(os.path.basename(path).removesuffix(".json"), typed_json.loads(file.read(), path))
        return profile._replace(unused=tuple(f"{path}: {sentence}." for sentence in _unused(profile)))
    except UsageError as error:
        raise JobwardenError(f"{path}: {error}") from None
    except (OSError, ValueError) as error:
        raise JobwardenError(f"{path} cannot be read as JSON in UTF-8: {error}") from None


def _unused(profile: Profile) -> Iterator[str]:
    if profile.host_variables and not profile.hosts:
        yield "host_variables is not used without hosts"
    scopes = (profile.limits, profile.interactive_limits, *profile.partitions.values())
    parameters = {name for scope in scopes for name in scope.parameters}
    options = [
        word
        for defaults in (profile.defaults, profile.interactive_defaults)
        for name in ("scheduler_options", "launcher_options")
        for word in words(defaults.get(name, ()))
    ]
    mentioned = set(re.findall(r"(?<!\$)\{(\w+)\}", " ".join(options)))
    for name in sorted(parameters - mentioned):
        yield f"the parameter {name} is not used: no default scheduler_options or launcher_options has {{{name}}}"
    for name in sorted(mentioned - parameters - {"nodes", "processes"}):
        yield f"{{{name}}} is not filled in: there is no such parameter"


def parse(name: str, data: object) -> Profile:
    limits, rest = _limits(data)
    if str(version := rest.pop("version", VERSION)) != str(VERSION):
        raise UsageError(f"it has version {version!r}, and this jobwarden reads version {VERSION}")
    with _about("interactive"):
        attended, defaults = _limits(rest.pop("interactive", {}))
        _defaults(defaults)
    fields = _fields(rest, _FIELDS, "version", "interactive", *_LIMITS)
    return Profile(name, limits=limits, interactive_limits=attended, interactive_defaults=defaults, **fields)


@contextlib.contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from None


def _object(value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise UsageError(f"{value!r} is not an object in braces")
    return {name: each for name, each in value.items() if each is not None}


def _fields(data: Mapping[str, Any], readers: Mapping[str, Callable[[Any], Any]], *others: str) -> dict[str, Any]:
    fields = {}
    for name, value in data.items():
        if name not in readers:
            raise UsageError(f"there is no field {name!r}; there are {', '.join([*readers, *others])}")
        with _about(name):
            fields[name] = readers[name](value)
    return fields


def _each(reader: Callable[[Any], Any]) -> Callable[[Any], dict[str, Any]]:
    return lambda value: _fields(_object(value), dict.fromkeys(_object(value), reader))


def _limits(value: object) -> tuple[Limits, dict[str, Any]]:
    """The limits in an object, and its other fields."""
    rest = _object(value)
    return Limits(**_fields({name: rest.pop(name) for name in _LIMITS if name in rest}, _LIMITS)), rest


def _parameter(value: object) -> Parameter:
    """Text is a default. A list is the choices, with the default first."""
    return Parameter(words(value)[0], words(value)) if isinstance(value, list) and value else Parameter(text(value))


def _defaults(value: object) -> dict[str, Any]:
    defaults = _object(value)
    description.read_options(defaults)
    if own := defaults.keys() & {"command", "key"}:
        raise UsageError(f"{min(own)} belongs to one job, so it can have no default")
    return defaults


def _among(choices: tuple[str, ...], value: object) -> str:
    if value not in choices:
        raise UsageError(f"{value!r} is not one of {', '.join(choices)}")
    return str(value)


_LIMITS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("max_processes", "max_per_node", "max_nodes"), count),
    "max_walltime": units.walltime,
    "parameters": _each(_parameter),
}
_FIELDS: dict[str, Callable[[Any], Any]] = {
    "scheduler": lambda value: _among(("auto", *schedulers.NAMES), value),
    "hosts": words,
    "host_variables": _each(text),
    "partitions": _each(lambda value: Limits(**_fields(_object(value), _LIMITS))),
    "defaults": _defaults,
    "required": lambda value: tuple(_among(description.OPTIONS, name) for name in words(value)),
    "even": flag,
    **dict.fromkeys(("cores", "workspace_days"), count),
    "warning": text,
}
