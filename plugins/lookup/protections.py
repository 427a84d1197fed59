# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# ruff: noqa: E402
"""The `protections` lookup."""

from __future__ import annotations

DOCUMENTATION = r"""
name: protections
short_description: Give the protections that are set for hosts, as site settings
version_added: 0.2.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - The roles write these down, so that the timer and the epilog, which have no inventory, heed them as the sweep
    playbook does.
  - They are C(jobwarden_enforce=false), C(strays=report), C(min_age) and the exemptions, with or without the prefix
    C(jobwarden_). A host for which C(jobwarden_enforce) is only not set has no protection by that.
options:
  _terms:
    description: Hosts of the inventory.
    type: list
    elements: str
  by_machine:
    description:
      - Give each host what the inventory sets for any of these hosts that is the same machine, by name or by
        C(ansible_host). C(hosts) is then a list of names, C(addresses) says where they are reached, and a play's
        variables are left out.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Show what protects this host
  ansible.builtin.debug:
    msg: "{{ query('jobwarden.hpc.protections', inventory_hostname) }}"
"""

RETURN = r"""
_raw:
  description: For each set of C(protections) that some hosts have, the name and C(ansible_host) of those C(hosts).
  type: list
  elements: dict
"""

import json
from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..module_utils.errors import JobwardenError
from ..plugin_utils import protections
from ..plugin_utils.entries import Entries
from ..plugin_utils.near_misses import PREFIX
from ..plugin_utils.protections import Variables
from ..plugin_utils.role_variables import RoleVariables

_NAMES = [spelling for name in protections.NAMES for spelling in (name, PREFIX + name)]


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[Any], variables: Any = None, **options: Any) -> list[dict[str, Any]]:
        given = RoleVariables(variables, self._templar)
        own = {host: {**given.of_host(host, _NAMES), **given.hidden(host, _NAMES)} for host in terms}
        try:
            return _by_machine(given, own) if options.get("by_machine") else _by_entry(given, own, variables)
        except JobwardenError as error:
            raise AnsibleLookupError(str(error)) from None


def _by_entry(given: RoleVariables, own: Mapping[str, Variables], variables: Variables) -> list[dict[str, Any]]:
    of_the_play = {name: given.value(name) for name in _NAMES if name in variables}
    of_the_play = {name: value for name, value in of_the_play.items() if not given.is_from_inventory(name)}
    groups: dict[str, list[list[str]]] = {}
    for host in own:
        if found := _as_settings({"the play": of_the_play, host: own[host]}):
            groups.setdefault(json.dumps(found), []).append([host, _address(given, host)])
    return [{"hosts": hosts, "protections": json.loads(found)} for found, hosts in groups.items()]


def _by_machine(given: RoleVariables, own: Mapping[str, Variables]) -> list[dict[str, Any]]:
    if not any(own.values()):
        return []
    addresses = {host: _address(given, host) or host for host in own}
    compute = given.for_the_cluster("jobwarden_compute_group") or "compute"
    nodes = [host for host in given.value("groups").get(compute, ()) if host in own]
    entries = Entries(own, nodes, addresses.__getitem__, has_own_port=lambda host: False)
    groups: dict[str, list[str]] = {}
    for host in own:
        names = entries.that_mean(entries.names_of([host, addresses[host]]))
        if found := _as_settings({name: own[name] for name in names}):
            groups.setdefault(json.dumps(found), []).append(host)
    return [
        {"hosts": hosts, "addresses": sorted({addresses[host] for host in hosts}), "protections": json.loads(found)}
        for found, hosts in groups.items()
    ]


def _address(given: RoleVariables, host: str) -> str:
    return str(given.of_host(host, ["ansible_host"]).get("ansible_host") or "")


def _as_settings(sources: Mapping[str, Variables]) -> dict[str, Any]:
    """Only what ends less than a host would by default."""
    brakes = protections.brakes({}, sources)
    strays = protections.LIMITS["strays"].spec
    found: dict[str, Any] = {name: getattr(brakes, name) for name in ("min_age", *protections.EXEMPTIONS)}
    found["keep_strays"] = any(
        "report" in protections.read(name, strays, sources) for name in ("strays", f"{PREFIX}strays")
    )
    found = {name: value for name, value in found.items() if value}
    return found if brakes.enforce else {**found, "enforce": False}
