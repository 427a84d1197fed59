# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# ruff: noqa: E402
"""The `role_state` lookup."""

from __future__ import annotations

DOCUMENTATION = r"""
name: role_state
short_description: Say whether jobwarden's roles should install or remove
version_added: 0.2.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - The default of each role's own state. It is the variable C(state) when that comes from the command line, a play or
    a role's vars, or else C(jobwarden_state), or else V(present).
  - An inventory's C(state) usually means something else, so it is ignored with a warning.
"""

EXAMPLES = r"""
- name: Show what the roles would do
  ansible.builtin.debug:
    msg: "{{ lookup('jobwarden.hpc.role_state') }}"
"""

RETURN = r"""
_raw:
  description: The state.
  type: list
  elements: str
"""

from typing import Any

from ansible.plugins.lookup import LookupBase
from ansible.utils.display import Display

from ..plugin_utils.role_variables import RoleVariables


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[Any], variables: Any = None, **options: Any) -> list[str]:
        given = RoleVariables(variables, self._templar)
        state = given.widening("state")
        if state is None and given.is_from_inventory("state"):
            Display().warning(
                "The inventory's state may mean something else, and is ignored. "
                "If that is meant for jobwarden, name it jobwarden_state."
            )
        return ["present" if state is None else str(state)]
