# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: job_info
short_description: List or describe batch jobs
version_added: 0.1.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - Gives the same fields for the jobs of every scheduler. Run it on the scheduler's head node.
  - It fails rather than return a listing that may be partial.
extends_documentation_fragment:
  - jobwarden.hpc.attributes
  - jobwarden.hpc.delivery
  - jobwarden.hpc.delivery.query
  - jobwarden.hpc.scheduler
options:
  job:
    description: One id or a list of them, quoted. Without it, every job that has not ended.
    type: raw
  owner:
    description: Only this user's jobs.
    type: str
  state:
    description: Only jobs in these states.
    type: list
    elements: str
    choices: [pending, held, error, running, suspended, ending, ended, unknown]
  why:
    description: Say why each job waits, as C(jobwarden why) does. It needs O(job).
    type: bool
    default: false
seealso:
  - module: jobwarden.hpc.job_wait
"""

EXAMPLES = r"""
- name: Find the hosts of alice's running jobs
  jobwarden.hpc.job_info:
    owner: alice
    state: running
    query: jobs[].hosts[]
  register: busy
"""

RETURN = r"""
jobs:
  description:
    - Each job or array task, with its C(job), C(name), C(owner), C(state), C(native_state), C(reason), C(queue),
      C(slots), C(hosts), C(submitted), C(started), C(time_limit), C(directory) and C(run_dir).
    - One that has ended also has an C(outcome) and an C(exit_status). Times are in seconds. What is not known is null.
    - With O(why), each also has C(why) (sentences), C(never) (its request can never be met) and C(place) in priority.
    - It then has C(blocked_by) too, the jobs that it waits for, and the scheduler's C(start_estimate) or null.
  returned: success
  type: list
  elements: dict
notes:
  description: What the scheduler's commands complained of, where that did not spoil their answer.
  returned: success
  type: list
  elements: str
missing:
  description: The ids in O(job) of which there is no trace.
  returned: success
  type: list
  elements: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import schedulers
from ..module_utils.errors import UsageError
from ..module_utils.hosts.head import Head
from ..module_utils.mirror import why
from ..module_utils.module_front import SCHEDULER_OPTION, finish, job_ids
from ..module_utils.submit import listing


def main() -> None:
    module = AnsibleModule(
        {
            "job": {"type": "raw"},
            "owner": {"type": "str"},
            "state": {"type": "list", "elements": "str", "choices": list(listing.STATES)},
            "why": {"type": "bool", "default": False},
            **SCHEDULER_OPTION,
        },
        supports_check_mode=True,
    )
    options = module.params

    def work() -> dict[str, Any]:
        ids = None if options["job"] is None else job_ids(options["job"])
        if options["why"] and ids is None:
            raise UsageError("why takes several queries for each job, so name the jobs; category_info covers them all")
        scheduler = schedulers.choose(Head(), options["scheduler"])
        result = listing.list_jobs(scheduler, ids, options["owner"], options["state"] or ())
        if options["why"] and ids:
            why.annotate(scheduler, ids, result["jobs"])
        return result

    finish(module, work)


if __name__ == "__main__":
    main()
