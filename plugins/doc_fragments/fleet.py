# SPDX-License-Identifier: GPL-3.0-or-later
class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  scheduler_host:
    description:
      - The host that runs the scheduler's commands. It needs no entry in the inventory.
      - By default the first host of the group C(head), or of C(jobwarden_head_group), or else the controller.
      - The task's C(environment) applies to those commands.
    type: str
  deadline:
    description: Seconds that each host, and each scheduler command, has to answer.
    type: float
    default: 30
  fanout:
    description: How many hosts are called at once.
    type: int
    default: 64
notes:
  - This is one task for all hosts, so use it with C(run_once). It reaches each host with that host's own connection
    and become settings, and signals nothing on a host that C(--limit) leaves out.
  - The compute group is C(compute), or the one that the variable C(jobwarden_compute_group) names.
  - Nodes need Python 3.9 or later, and nothing else. It is searched for, unless a setting says where it is.
"""
