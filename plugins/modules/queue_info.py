# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION = r"""
module: queue_info
short_description: Show which queues can take jobs, and why the others cannot
version_added: 0.1.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - Lists each Grid Engine queue instance, or each node of each Slurm partition, with its slots, load and status.
  - Of other schedulers it lists the hosts.
  - Run it on a host that has the scheduler's commands.
extends_documentation_fragment:
  - jobwarden.hpc.attributes
  - jobwarden.hpc.delivery
  - jobwarden.hpc.delivery.query
  - jobwarden.hpc.scheduler
options:
  name:
    description:
      - Only these queues, hosts or C(queue@host), in which V(*) stands for any text.
      - One that matches nothing is an error.
    type: list
    elements: str
    default: []
seealso:
  - module: jobwarden.hpc.category_info
"""

EXAMPLES = r"""
- name: Find the hosts that someone has to look at
  jobwarden.hpc.queue_info:
    query: "queues[?status == 'closed'].host"
  register: closed
"""

RETURN = r"""
queues:
  description: The queue instances, by queue and host.
  returned: success
  type: list
  elements: dict
  contains:
    name:
      description: C(queue@host). The two are also given apart, as C(queue) and C(host).
      type: str
    status:
      description: V(open), V(closed), V(calendar) if nothing but a calendar closes it, or V(unreported).
      type: str
    usable:
      description: Whether it takes jobs while it has C(free) slots.
      type: bool
    reasons:
      description: Why it does not. C(message) has the scheduler's or an administrator's own words.
      type: list
      elements: str
    slots:
      description: All that it has, of which C(used) are taken.
      type: int
    load:
      description: Its host's load average.
      type: float
counts:
  description: How many have each status.
  returned: success
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.hosts.head import Head
from ..module_utils.mirror import queues
from ..module_utils.module_front import SCHEDULER_OPTION, finish
from ..module_utils.schedulers import choose


def main() -> None:
    options = {**SCHEDULER_OPTION, "name": {"type": "list", "elements": "str", "default": []}}
    module = AnsibleModule(options, supports_check_mode=True)
    finish(module, lambda: queues.report(choose(Head(), module.params["scheduler"]), module.params["name"]))


if __name__ == "__main__":
    main()
