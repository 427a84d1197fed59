# SPDX-License-Identifier: GPL-3.0-or-later
"""Ansible counts a task that spans hosts for one host. A second play gives each host that matters its own line."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..module_utils.leftovers import report

_NOTHING: dict[str, Any] = {"processes": [], "files": [], "problems": [], "dry_run": False}


def entries(result: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """An entry for each host where something was ended or went wrong, by its name in the inventory."""
    by_host: dict[str, dict[str, Any]] = {}
    for key in ("processes", "files", "problems"):
        for row in result.get(key, ()):
            if row["host"]:
                empty: dict[str, Any] = {"processes": [], "files": [], "problems": [], "dry_run": result.get("dry_run")}
                by_host.setdefault(row["host"], empty)[key].append(row)
    unreachable = result.get("hosts", {}).get("unreachable", ())
    found = {}
    for host in dict.fromkeys([*by_host, *unreachable]):
        name = result.get("inventory_names", {}).get(host, host)
        entry = _entry(name, by_host.get(host, _NOTHING), host in unreachable)
        if entry["changed"] or entry["failed"] or entry["unreachable"]:
            found[name] = entry
    return found


def quiet_entry(host: str) -> dict[str, Any]:
    """That of a host where nothing happened."""
    return _entry(host, _NOTHING, unreachable=False)


def ending_with(answer: Sequence[str], result: Mapping[str, Any], task_host: str) -> list[dict[str, Any]]:
    """The entries, with the task's own host last. That one prints the answer, and fails if the work did."""
    found = entries(result)
    last = {**found.pop(task_host, quiet_entry(task_host)), "answer": list(answer)}
    if result.get("failed"):
        last.update(failed=True, unreachable=False, msg=result["msg"])
    return [*found.values(), last]


def _entry(host: str, its: Mapping[str, Any], unreachable: bool) -> dict[str, Any]:
    said = [*report.deeds(its), *(problem["message"] for problem in its["problems"])]
    return {
        "host": host,
        "msg": "; ".join(said) or ("it did not answer" if unreachable else "nothing was ended"),
        "changed": report.has_changed(its),
        "failed": bool(its["problems"]) and not unreachable,
        "unreachable": unreachable,
        "tolerated": not its["problems"],
        "answer": [],
    }
