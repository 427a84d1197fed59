# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION = r"""
module: installation
short_description: Install, upgrade or remove jobwarden's commands on a host
version_added: 0.2.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - The work of the role C(jobwarden.hpc.tools), which is the usual way to use it.
  - It installs the controller's release as one zip application, with manual pages and shell completion.
  - It changes nothing if a command or a file that it did not install is in the way.
extends_documentation_fragment:
  - jobwarden.hpc.host_python
  - jobwarden.hpc.attributes
options:
  state:
    description: V(absent) removes all that this module installed, and puts back what it displaced.
    type: str
    choices: [present, absent]
    default: present
  prefix:
    description: Commands go in its C(bin), releases in C(lib/jobwarden), and manuals and completion in C(share).
    type: path
    default: /usr/local
  commands:
    description: The commands to install.
    type: list
    elements: str
    default: [jobwarden]
  replace:
    description: Commands, and names of O(files), that may shadow or displace somebody else's.
    type: list
    elements: str
    default: []
  files:
    description: Settings and profiles, from P(jobwarden.hpc.site_files#filter).
    type: dict
    default: {}
  protections:
    description:
      - What P(jobwarden.hpc.protections#lookup) gives with C(by_machine). The host resolves each one's C(addresses),
        and if any is its own, adds the C(protections) to the settings in O(files).
    type: list
    elements: dict
    default: []
    version_added: 0.2.0
  install_python:
    description: On a host with no Python 3.9 or later, install one with dnf, zypper or apt-get.
    type: bool
    default: false
  digest:
    description: The checksum of the release. The controller fills it in.
    type: str
  archive:
    description: The release, for a host that lacks it. The controller fills it in.
    type: str
"""

EXAMPLES = r"""
- name: See what installing jobwarden and pps would change
  jobwarden.hpc.installation:
    commands: [jobwarden, pps]
  check_mode: true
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
"""

import base64
import zlib
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.deploy import aliases, installer
from ..module_utils.module_front import finish


def main() -> None:
    module = AnsibleModule(installer.OPTIONS, supports_check_mode=True)
    given = {name: module.params[name] for name in ("prefix", "python", "digest", "commands", "replace", "files")}
    request = installer.Request(present=module.params["state"] == "present", **given)
    archive = module.params["archive"] and zlib.decompress(base64.b64decode(module.params["archive"]))

    def install() -> dict[str, Any]:
        files = aliases.with_protections(request.files, module.params["protections"])
        return installer.install(request._replace(files=files), archive, module.check_mode)

    finish(module, install)


if __name__ == "__main__":
    main()
