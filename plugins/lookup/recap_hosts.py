# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# ruff: noqa: E402
"""The `recap_hosts` lookup."""

from __future__ import annotations

DOCUMENTATION = r"""
name: recap_hosts
short_description: Give the hosts on which a task that spans hosts did something
version_added: 0.2.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - For the C(hosts) of the playbook C(jobwarden.hpc.recap). It reads the latest C(jobwarden_result) of a task that had
    C(recap=true), and sets each host's C(jobwarden_entry) for M(jobwarden.hpc.recap).
  - A host that the inventory lacks is added, as by M(ansible.builtin.add_host), since only such hosts can have a line.
"""

EXAMPLES = r"""
- name: Report each host
  hosts: "{{ query('jobwarden.hpc.recap_hosts') }}"
  gather_facts: false
  tasks:
    - name: What happened here
      jobwarden.hpc.recap:
        entry: "{{ jobwarden_entry }}"
"""

RETURN = r"""
_raw:
  description: Patterns that match the hosts, with the task's own host last. With no result, they match no host.
  type: list
  elements: str
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils import ansible_internals
from ..plugin_utils.host_variables import CONTROLLER
from ..plugin_utils.inventory import ADDED_GROUP

_NO_HOSTS = ["!all"]


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[Any], variables: Any = None, **options: Any) -> list[str]:
        if "hostvars" not in variables:  # no play has run, as under --syntax-check
            return _NO_HOSTS
        manager = ansible_internals.variable_manager_of(variables["hostvars"])
        inventory = ansible_internals.inventory_of(manager)
        # A host that has failed, or that a limit leaves out, has an older result or none.
        registered = (ansible_internals.set_by_tasks(manager, host) for host in (CONTROLLER, *inventory.hosts))
        recaps = [each["jobwarden_result"].get("recap") for each in registered if "jobwarden_result" in each]
        latest = max(filter(None, recaps), key=lambda recap: recap["time"], default=None)
        if latest is None:
            return _NO_HOSTS
        # In a pattern, a host's name could be taken for a group's. So each recap has a group of its own.
        group = inventory.add_group(f"jobwarden_recap_{latest['time']}")
        names = [str(entry["host"]) for entry in latest["entries"]]
        for name, entry in zip(names, latest["entries"]):
            if inventory.get_host(name) is None:
                inventory.add_host(name, inventory.add_group(ADDED_GROUP))
            if name != CONTROLLER:  # in a group, it would stop being the implicit localhost
                inventory.add_host(name, group)
            manager.set_host_variable(name, "jobwarden_entry", {**entry, "time": latest["time"]})
        inventory.reconcile_inventory()
        return [group, CONTROLLER] if CONTROLLER in names else [group]
