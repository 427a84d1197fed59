# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The `as_typed` filter."""

from __future__ import annotations

DOCUMENTATION = r"""
name: as_typed
short_description: Give back the text of a survey's answer that Ansible read as a number
version_added: 0.1.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - AWX writes each answer to a file of extra variables, quoted and tagged C(!unsafe). Since 2.19, ansible-core ignores
    the quotes of such a value, so that V(1234_5) becomes 12345 and V(7.10) becomes 7.1, which are other jobs.
  - This filter reads the text from that file. It returns any other value as it is, an unquoted number too.
positional: name
options:
  _input:
    description: The value of a variable.
    type: raw
    required: true
  name:
    description: The name of that variable.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Clean up the job that the survey named
  jobwarden.hpc.job_cleanup:
    job: "{{ [job | jobwarden.hpc.as_typed('job')] }}"
"""

RETURN = r"""
_value:
  description: The answer as text, or else the input.
  type: raw
"""

from typing import Any

from ..plugin_utils import awx


def as_typed(value: Any, name: str) -> Any:
    """The filter."""
    return awx.restore_text({name: value}).get(name, value)


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"as_typed": as_typed}
