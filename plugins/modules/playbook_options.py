# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION = r"""
module: playbook_options
short_description: Read a playbook's options for one host, and refuse near misses of their names
version_added: 0.2.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - An option comes from the caller, or else from the inventory as C(jobwarden_NAME), or else from its default. The
    caller's variables are extra variables, those of the play or an import, and those that tasks have set.
  - An inventory variable with the bare name may mean something else. It is ignored, and a note says so.
  - The task fails on an extra variable that is a near miss of an option. It connects to nothing.
extends_documentation_fragment:
  - jobwarden.hpc.attributes
options:
  defaults:
    description: The options, each with its default. C(dry_run) is always one.
    type: dict
    default: {}
  others:
    description: More variables that the playbook reads, whose near misses are refused too.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Find out whether to install or to remove
  jobwarden.hpc.playbook_options:
    defaults:
      state: present
  register: chosen
"""

RETURN = r"""
options:
  description: The value of each option. C(dry_run) is true in check mode too.
  returned: success
  type: dict
notes:
  description: Which of the inventory's variables were ignored.
  returned: success
  type: list
  elements: str
"""
