# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION = r"""
module: epilog_hook
short_description: Have the scheduler run jobwarden's epilog, or stop it
version_added: 0.2.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - The scheduler's side of the role C(jobwarden.hpc.epilog), which is the usual way to use it. Run it on the head.
  - It finds the change that is needed, and for Slurm it records which epilog ours calls in turn.
  - It changes the scheduler only when O(ready) has every one of the scheduler's hosts, and then checks the result.
extends_documentation_fragment:
  - jobwarden.hpc.host_python
  - jobwarden.hpc.attributes
options:
  scheduler:
    description:
      - V(slurm), V(gridengine), V(pbs) or V(torque). Under another, nothing is done.
      - V(auto) takes the one that is installed.
    type: str
    default: auto
  state:
    description: Whether the scheduler should run the epilog.
    type: str
    choices: [present, absent]
    default: present
  chain:
    description:
      - For Slurm, the site's epilog that ours replaces and calls; empty for none.
      - By default none from Slurm 24.05, which takes several epilogs, and before that the one that Slurm had.
    type: str
  ready:
    description: The hosts that are ready for the change, or out of service. Without it, the scheduler is only asked.
    type: list
    elements: str
  follow:
    description:
      - The RV(plan) of an earlier task.
      - The module then only makes this host's copy of C(slurm.conf), or its Torque epilogues, match.
    type: dict
"""

EXAMPLES = r"""
- name: Ask what it would take to hook the epilog in
  jobwarden.hpc.epilog_hook:
    scheduler: slurm
  check_mode: true
"""

RETURN = r"""
plan:
  description:
    - What was found before any change. C(scheduler) is empty if there is no epilog for it, C(script) is the path that
      it is to run, and C(instructions) is the change for a person, which is empty if none was needed.
  returned: success, without O(follow)
  type: dict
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
  returned: success, with O(follow)
  type: list
  elements: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.deploy import files, hooks
from ..module_utils.module_front import finish


def main() -> None:
    module = AnsibleModule(hooks.OPTIONS, supports_check_mode=True)
    given = module.params

    def work() -> dict[str, Any]:
        if given["follow"]:
            return files.carry_out(hooks.follow(hooks.Plan(**given["follow"])), module.check_mode)
        request = hooks.Request(given["scheduler"], given["state"] == "present", given["chain"])
        return hooks.hook(request, given["ready"], module.check_mode)

    finish(module, work)


if __name__ == "__main__":
    main()
