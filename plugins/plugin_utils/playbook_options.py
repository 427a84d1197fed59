# SPDX-License-Identifier: GPL-3.0-or-later
"""Which value each option of a playbook has, given what the caller typed and what the inventory says.

The caller may give any option, and wins. An inventory may give any option as jobwarden_NAME. Its bare names often
mean something else (`owner`, `report`, `prefix`), so they count only where a mix-up can destroy nothing:

    settings      the bare name counts; each action lists its own
    LIMITS        the most careful value of any host holds for the whole run, and a bare name can only add care
    protections   are decided host by host, in protections.py
    all others    the bare name is ignored, and a note says so
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from . import near_misses, protections
from .near_misses import PREFIX
from .option_specs import Spec, convert, is_blank

Variables = Mapping[str, Any]

# These describe the cluster, so they may be set for its head or its nodes as well as for all hosts.
CLUSTER_SETTINGS = ("scheduler", "scheduler_host", "scheduler_environment")
LIMITS: dict[str, Callable[[Iterable[Any]], Any]] = {
    "dry_run": any,
    "leftovers_only": any,
    "drain": all,
    "trust_unproven": all,
    "grace": max,
    "max_jobs": min,
    "max_unreachable": min,
}
# Names that every playbook accepts, beside its own options.
GENERAL_NAMES = (
    "scheduler_host",
    *(PREFIX + name for name in ("enforce", "head_group", "compute_group", "login_group")),
)


class Option(NamedTuple):
    """An option of a module, and the variables that give it. The first one that is set wins."""

    name: str
    variables: Sequence[str]
    spec: Spec
    is_setting: bool = False


DRY_RUN = Option("dry_run", ["dry_run"], {"type": "bool", "default": False})


class Sources(NamedTuple):
    """Where values come from."""

    caller: Variables  # -e, a survey, the vars of an import, set_fact
    typed: Collection[str]  # those of the caller's names that were written for this run
    controller: Variables  # the inventory's variables for localhost, which are mostly those of the group `all`
    head: Variables
    nodes: Mapping[str, Variables]  # of each compute host within the limit, and each other host that the limit picks


class Chosen(NamedTuple):
    """The options that have a value, and what the person should know about how they got it."""

    values: dict[str, Any]
    notes: list[str]


def choose(options: Sequence[Option], sources: Sources, other_names: Iterable[str] = ()) -> Chosen:
    """Raises UsageError for a near miss of an option or of one of `other_names`, and for a value of the wrong kind."""
    names = [*other_names, *(variable for option in options for variable in option.variables), *GENERAL_NAMES]
    near_misses.refuse_typed(sources.typed, names)
    near_misses.refuse_in_inventory(set(sources.controller).union(sources.head, *sources.nodes.values()), names)
    values: dict[str, Any] = {}
    notes: list[str] = []
    ignored: list[str] = []
    for option in options:
        if found := next(_values(option, sources), None):
            values[option.name] = found.value
        elif option.name in LIMITS:
            values[option.name] = _most_careful(option, sources, notes)
        elif not (option.is_setting or option.name in (*CLUSTER_SETTINGS, *protections.NAMES)):
            ignored += [name for name in option.variables if _is_in_inventory(name, sources)]
    if ignored:
        advice = f"What is meant for jobwarden must be named {', '.join(PREFIX + name for name in ignored)}."
        notes.append(f"Ignored in the inventory, where it may mean something else: {', '.join(ignored)}. {advice}")
    return Chosen(values, notes)


def setting(name: str, sources: Sources) -> Any:
    """The value of one of CLUSTER_SETTINGS, or None."""
    values = (variables.get(variable) for variable, variables in _places(Option(name, [name], {}), sources))
    return next((value for value in values if not is_blank(value)), None)


class _Found(NamedTuple):
    value: Any


def _values(option: Option, sources: Sources) -> Iterator[_Found]:
    """The values that an option is given, the strongest first."""
    for variable, variables in _places(option, sources):
        if variable not in variables:
            continue
        value = variables[variable]
        if not is_blank(value) or option.spec.get("type") == "bool":  # a blank leftovers_only must not delete
            yield _Found(convert(value, option.spec, variable))
        elif "default" not in option.spec and variables is sources.caller and variable not in CLUSTER_SETTINGS:
            yield _Found(value)  # the action decides: a blank job must not come to mean every job


def _places(option: Option, sources: Sources) -> Iterator[tuple[str, Variables]]:
    for name in option.variables:
        yield name, sources.caller
        yield PREFIX + name, sources.caller
    if option.name in LIMITS or option.name in protections.NAMES:
        return
    for name in option.variables:
        for variables in _cluster(sources):
            yield PREFIX + name, variables
        if name in CLUSTER_SETTINGS:
            yield from ((name, variables) for variables in _cluster(sources))
        elif option.is_setting:
            yield name, sources.controller


def _cluster(sources: Sources) -> list[Variables]:
    """The variables that can speak for the whole run."""
    return [sources.head, sources.controller, next(iter(sources.nodes.values()), {})]


def _is_in_inventory(name: str, sources: Sources) -> bool:
    return any(name in variables for variables in _cluster(sources))


def _most_careful(option: Option, sources: Sources, notes: list[str]) -> Any:
    """One value serves the whole run, so a host's own can end more only if every host agrees."""
    name, spec, most_careful = option.name, option.spec, LIMITS[option.name]
    central = {"the head": sources.head, "all hosts": sources.controller}
    for_the_cluster = protections.read(PREFIX + name, spec, central)
    base = for_the_cluster[0] if for_the_cluster else spec["default"]
    own = protections.read(PREFIX + name, spec, sources.nodes)
    meant_for_us = own if own and len(own) == len(sources.nodes) else [base, *own]
    bare = protections.read(name, spec, {**central, **sources.nodes})
    value = most_careful([*meant_for_us, *bare])
    if own and any(each != value for each in meant_for_us):
        notes.append(f"The inventory's hosts differ in {name}, so the most careful value holds for all: {value}.")
    elif value == spec["default"] and any(each != value for each in bare):
        notes.append(f"The inventory's {name} is ignored, since it is less careful. Name it {PREFIX}{name}.")
    return value
