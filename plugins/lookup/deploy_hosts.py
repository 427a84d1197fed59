# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# ruff: noqa: E402
"""The `deploy_hosts` lookup."""

from __future__ import annotations

DOCUMENTATION = r"""
name: deploy_hosts
short_description: Say which hosts the deploy playbook works on
version_added: 0.2.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - The groups are C(head), C(login) and C(compute), or those that C(jobwarden_head_group), C(jobwarden_login_group) and
    C(jobwarden_compute_group) name.
  - The head is the caller's C(scheduler_host), or C(jobwarden_scheduler_host), or the first host of its group. It is
    never the controller unless one of those names it.
"""

EXAMPLES = r"""
- name: Show which host would run the sweeps
  ansible.builtin.debug:
    msg: "{{ lookup('jobwarden.hpc.deploy_hosts').head }}"
"""

RETURN = r"""
_raw:
  description:
    - One dictionary. C(head), C(compute) and C(everywhere) are host patterns. C(problem) is empty, or says why the
      inventory will not do, and then the patterns match no host.
  type: list
  elements: dict
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ansible.plugins.lookup import LookupBase

from ..module_utils.errors import UsageError
from ..plugin_utils import ansible_internals, awx, exclusions
from ..plugin_utils.role_variables import RoleVariables

_NOWHERE = {"everywhere": "!all", "head": "!all", "compute": "!all"}


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[Any], variables: Any = None, **options: Any) -> list[dict[str, Any]]:
        given, groups = RoleVariables(variables, self._templar), variables.get("groups", {})
        named = {part: given.for_the_cluster(f"jobwarden_{part}_group") for part in ("head", "login", "compute")}
        group = {part: str(name or part) for part, name in named.items()}
        # A bare scheduler_host in an inventory must not get a host root's cron job.
        typed = None if given.is_from_inventory("scheduler_host") else given.value("scheduler_host")
        head = (
            typed or given.for_the_cluster("jobwarden_scheduler_host") or next(iter(groups.get(group["head"], ())), "")
        )
        if problem := _misnamed(variables) or _problem(groups, named, group["compute"], head) or _limit(variables):
            return [{**_NOWHERE, "problem": f"{problem} Nothing was changed."}]
        everywhere = [*(name for name in group.values() if name in groups), head]
        return [{"everywhere": everywhere, "head": head, "compute": group["compute"], "problem": ""}]


def _misnamed(names: Iterable[str]) -> str:
    for name in names:
        if re.match("jobwarden_(tools|logs|epilog|sweep_timer)_", name):
            return f"{name} would be ignored. A role's variables have its own prefix: {name.partition('_')[2]}."
    return ""


def _limit(variables: Mapping[str, Any]) -> str:
    if "hostvars" not in variables:  # a syntax check
        return ""
    inventory = ansible_internals.inventory_of(ansible_internals.variable_manager_of(variables["hostvars"]))
    try:
        exclusions.check(inventory, is_partial=awx.is_running_us(variables))
    except UsageError as error:
        return str(error)
    return ""


def _problem(groups: Mapping[str, Sequence[str]], named: Mapping[str, Any], compute: str, head: str) -> str:
    others = ", ".join(sorted(set(groups) - {"all", "ungrouped"})) or "none"
    for part, name in named.items():
        if name and str(name) not in groups:
            return f"jobwarden_{part}_group is {name}, and the inventory has no such group. It has: {others}."
    if not groups.get(compute):
        return (
            f"The inventory has no hosts in a group named {compute}. Name the group of the hosts that run jobs in "
            f"jobwarden_compute_group, for all hosts or with -e. It has: {others}."
        )
    if not head:
        return (
            "The inventory does not say which host is the head, which runs the scheduler's commands and the sweeps. "
            "Name its group in jobwarden_head_group, or the host in jobwarden_scheduler_host, for all hosts or with "
            f"-e. If it is this machine, that is localhost. The inventory's groups: {others}."
        )
    if head not in [*groups["all"], "localhost"]:
        return f"The head is to be {head}, and the inventory has no such host."
    return ""
