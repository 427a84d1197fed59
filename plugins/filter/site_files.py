# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The `site_files` filter."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

DOCUMENTATION = r"""
name: site_files
short_description: Turn site settings and cluster profiles into their files
version_added: 0.1.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - Checks both with the code that reads them on the nodes, so that a mistake is refused before it is installed.
positional: profiles, protections
options:
  _input:
    description: The site's settings.
    type: dict
    required: true
  profiles:
    description: Each cluster profile, by its name.
    type: dict
    required: true
  protections:
    description: What P(jobwarden.hpc.protections#lookup) gives for the host. They add to those in the settings.
    type: list
    elements: dict
    default: []
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: Show the files for a Slurm site
  ansible.builtin.debug:
    msg: "{{ {'scheduler': 'slurm'} | jobwarden.hpc.site_files({'small': {'max_nodes': 4}}) }}"
"""

RETURN = r"""
_value:
  description: The text of each file, by its path.
  type: dict
"""

from ansible.errors import AnsibleFilterError

from ..module_utils import schedulers
from ..module_utils.deploy.aliases import protected
from ..module_utils.errors import JobwardenError
from ..module_utils.node import settings
from ..module_utils.query import compile_rule
from ..module_utils.submit import profiles as site_profiles


def site_files(
    values: Mapping[str, Any], profiles: Mapping[str, Any], protections: Sequence[Mapping[str, Any]] = ()
) -> dict[str, str]:
    try:
        site = settings.checked(json.loads(_text(values)), "the settings")
        for group in protections:
            site = settings.checked(protected(site, json.loads(_text(group["protections"]))), "the inventory")
        for rule in site.get("exempt_rules", ()):
            compile_rule(str(rule))
    except JobwardenError as error:
        raise AnsibleFilterError(str(error)) from None
    files = {settings.PATH: _text({"version": settings.VERSION, **site})}
    scheduler = site.get("scheduler", "auto")
    if scheduler not in (known := ("auto", *schedulers.NAMES)):
        raise AnsibleFilterError(f"there is no scheduler {scheduler!r}; choose from {', '.join(known)}")
    for name, profile in profiles.items():
        if not re.fullmatch(r"\w[\w.-]*", str(name)):
            raise AnsibleFilterError(f"the profile {name!r} needs a name of letters, digits, dots and dashes")
        text = files[f"{site_profiles.DIRECTORY}/{name}.json"] = _text(profile)
        try:
            site_profiles.parse(str(name), json.loads(text))
        except JobwardenError as error:
            raise AnsibleFilterError(f"the profile {name}: {error}") from None
    return files


def _text(value: object) -> str:
    return json.dumps(value, indent=2, sort_keys=True, default=str) + "\n"


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"site_files": site_files}
