# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION = r"""
module: category_info
short_description: Group the jobs that are the same to the scheduler
version_added: 0.1.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - Groups waiting jobs by what they ask for, however that is spelled, and says why each group waits.
  - A job's user, group and project count only where an access list or a quota refers to them.
  - Run it on a host that has the scheduler's commands.
extends_documentation_fragment:
  - jobwarden.hpc.attributes
  - jobwarden.hpc.delivery
  - jobwarden.hpc.delivery.query
  - jobwarden.hpc.scheduler
options:
  running:
    description: Include the jobs that have nothing left waiting.
    type: bool
    default: false
seealso:
  - module: jobwarden.hpc.queue_info
"""

EXAMPLES = r"""
- name: Find the kinds of job that have waited for a day
  jobwarden.hpc.category_info:
    query: "categories[?oldest_wait > `86400`].{request: request, count: count, reason: reason}"
  register: starving
"""

RETURN = r"""
categories:
  description: The largest first.
  returned: success
  type: list
  elements: dict
  contains:
    id:
      description: The same in every report and in every event.
      type: str
    request:
      description: What its jobs ask for. C(access_lists), C(user) and C(project) are what else sets them apart.
      type: str
    jobs:
      description: Their ids. An array is one job.
      type: list
      elements: str
    count:
      description: How many jobs. C(waiting) and C(running) count each task of an array.
      type: int
    oldest_wait:
      description: Seconds since the first of those that wait was submitted.
      type: int
    reason:
      description: The commonest reason for waiting. C(reasons) counts each one.
      type: str
    priority:
      description: The highest of those that wait, on the scheduler's own scale.
      type: float
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.hosts.head import Head
from ..module_utils.mirror import categories
from ..module_utils.module_front import SCHEDULER_OPTION, finish
from ..module_utils.schedulers import choose


def main() -> None:
    options = {**SCHEDULER_OPTION, "running": {"type": "bool", "default": False}}
    module = AnsibleModule(options, supports_check_mode=True)
    finish(module, lambda: categories.report(choose(Head(), module.params["scheduler"]), module.params["running"]))


if __name__ == "__main__":
    main()
