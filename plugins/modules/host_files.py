# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION = r"""
module: host_files
short_description: Make several of root's files and directories in one visit
version_added: 0.2.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - The roles write their scripts and settings with it. Each file is replaced whole, and belongs to root.
  - A host that already has them all costs one shell command, and no module.
extends_documentation_fragment:
  - jobwarden.hpc.host_python
  - jobwarden.hpc.attributes
options:
  files:
    description: What to make or remove, in order.
    type: list
    elements: dict
    default: []
    suboptions:
      path:
        description: Its path.
        type: path
        required: true
      state:
        description: V(absent) removes a file, and never a directory.
        type: str
        choices: [file, directory, absent]
        default: file
      content:
        description: A file's text. Without it, a file keeps what it holds, or starts empty.
        type: str
      mode:
        description: Its mode, in octal.
        type: str
        default: "0644"
      only_if:
        description: A path without which this entry is passed over.
        type: path
      otherwise:
        description: The RV(advice) to give when it is passed over.
        type: str
  command:
    description: The C(jobwarden) that the files call. Outside check mode, nothing is changed unless it is installed.
    type: path
  mounted:
    description: A directory on a shared file system. Nothing is changed unless it is there.
    type: path
"""

EXAMPLES = r"""
- name: Keep a note beside jobwarden's settings
  jobwarden.hpc.host_files:
    files:
      - {path: /etc/jobwarden, state: directory, mode: "0755"}
      - {path: /etc/jobwarden/README, content: "Ansible writes these files.\n"}
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: always
  type: list
  elements: str
advice:
  description: What is left for the admin to do.
  returned: always
  type: list
  elements: str
python:
  description: The Python that was found.
  returned: success
  type: str
dry_run:
  description: Whether the task ran in check mode.
  returned: always
  type: bool
names:
  description: The names and the address by which a scheduler may know the host.
  returned: success
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.deploy import files
from ..module_utils.module_front import finish


def main() -> None:
    module = AnsibleModule(files.OPTIONS, supports_check_mode=True)
    wanted = [files.Wanted(**file) for file in module.params["files"]]
    finish(module, lambda: files.ensure(wanted, module.params["command"], module.params["mounted"], module.check_mode))


if __name__ == "__main__":
    main()
