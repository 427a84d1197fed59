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
from ..plugin_utils.near_misses import PREFIX
from ..plugin_utils.role_variables import RoleVariables

_NAMES = [spelling for name in protections.NAMES for spelling in (name, PREFIX + name)]


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[Any], variables: Any = None, **options: Any) -> list[dict[str, Any]]:
        given = RoleVariables(variables, self._templar)
        of_the_play = {name: given.value(name) for name in _NAMES if name in variables}
        of_the_play = {name: value for name, value in of_the_play.items() if not given.is_from_inventory(name)}
        groups: dict[str, list[list[str]]] = {}
        for host in terms:
            own = given.of_host(host, _NAMES)
            try:
                found = _as_settings({"the play": of_the_play, host: {**own, **given.hidden(host, _NAMES)}})
            except JobwardenError as error:
                raise AnsibleLookupError(str(error)) from None
            if found:
                address = given.of_host(host, ["ansible_host"]).get("ansible_host")
                groups.setdefault(json.dumps(found), []).append([host, str(address or "")])
        return [{"hosts": hosts, "protections": json.loads(found)} for found, hosts in groups.items()]


def _as_settings(sources: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Only what ends less than a host would by default."""
    brakes = protections.brakes({}, sources)
    strays = protections.LIMITS["strays"].spec
    found: dict[str, Any] = {name: getattr(brakes, name) for name in ("min_age", *protections.EXEMPTIONS)}
    found["keep_strays"] = any(
        "report" in protections.read(name, strays, sources) for name in ("strays", f"{PREFIX}strays")
    )
    found = {name: value for name, value in found.items() if value}
    return found if brakes.enforce else {**found, "enforce": False}
