# SPDX-License-Identifier: GPL-3.0-or-later
"""The `recap_entries` filter."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

DOCUMENTATION = r"""
name: recap_entries
short_description: Split a result that spans hosts into an entry for each host
version_added: 0.1.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - Gives an entry for M(jobwarden.hpc.recap) for each host where something was ended, or that has a problem.
  - Hosts go by the inventory's names, which the result has in C(inventory_names) where they differ.
positional: groups
options:
  _input:
    description: The result of a task of this collection that spans hosts.
    type: dict
    required: true
  groups:
    description: The C(groups) variable, to find the hosts of an earlier recap.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Show what happened on each host
  ansible.builtin.debug:
    msg: "{{ cleanup | jobwarden.hpc.recap_entries(groups) }}"
"""

RETURN = r"""
_value:
  description: Each entry has C(host), C(changed), C(failed), C(unreachable), C(tolerated) and C(msg).
  type: list
  elements: dict
"""

from ..module_utils.leftovers import report

_NOTHING: dict[str, Any] = {"processes": [], "files": [], "problems": [], "dry_run": False}


def recap_entries(result: Mapping[str, Any], groups: Mapping[str, Sequence[str]]) -> list[dict[str, Any]]:
    by_host: dict[str, dict[str, Any]] = {}
    for key in ("processes", "files", "problems"):
        for row in result.get(key, ()):
            if row["host"]:
                empty: dict[str, Any] = {"processes": [], "files": [], "problems": [], "dry_run": result.get("dry_run")}
                by_host.setdefault(row["host"], empty)[key].append(row)
    unreachable = result.get("hosts", {}).get("unreachable", ())
    # Hosts of an earlier recap in the same playbook are still in its group, with their old entries.
    entries = {host: _entry(host, _NOTHING, False) for host in groups.get("jobwarden_recap", ())}
    for host in dict.fromkeys([*by_host, *unreachable]):
        name = result.get("inventory_names", {}).get(host, host)
        entry = _entry(name, by_host.get(host, _NOTHING), host in unreachable)
        if entry["changed"] or entry["failed"] or entry["unreachable"]:
            entries[name] = entry
    return list(entries.values())


def _entry(host: str, its: Mapping[str, Any], unreachable: bool) -> dict[str, Any]:
    said = [*report.deeds(its), *(problem["message"] for problem in its["problems"])]
    return {
        "host": host,
        "msg": "; ".join(said) or ("it did not answer" if unreachable else "nothing was ended"),
        "changed": report.has_changed(its),
        "failed": bool(its["problems"]) and not unreachable,
        "unreachable": unreachable,
        "tolerated": not its["problems"],
    }


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"recap_entries": recap_entries}
