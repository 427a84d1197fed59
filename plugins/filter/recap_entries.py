# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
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

from ..plugin_utils import recap


def recap_entries(result: Mapping[str, Any], groups: Mapping[str, Sequence[str]]) -> list[dict[str, Any]]:
    """The filter. Hosts of an earlier recap in the same playbook are still in its group, with their old entries."""
    earlier = {host: recap.quiet_entry(host) for host in groups.get("jobwarden_recap", ())}
    return list({**earlier, **recap.entries(result)}.values())


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"recap_entries": recap_entries}
