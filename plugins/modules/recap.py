# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION = r"""
module: recap
short_description: Give a host its line in the play recap
version_added: 0.1.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - Ansible counts a task that spans hosts for one host only. This task reports a host as changed, failed or
    unreachable, as that task found it. It connects to nothing.
extends_documentation_fragment:
  - jobwarden.hpc.attributes
options:
  entry:
    description: One entry from P(jobwarden.hpc.recap_hosts#lookup) or P(jobwarden.hpc.recap_entries#filter).
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Show what happened on this host
  jobwarden.hpc.recap:
    entry: "{{ jobwarden_entry }}"
"""

RETURN = r"""
msg:
  description: What happened on the host.
  returned: always
  type: str
"""
