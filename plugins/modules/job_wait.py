# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: job_wait
short_description: Wait for batch jobs to end
version_added: 0.1.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - Returns each job's final state and exit status, and fails unless every job completed. Run it on the head node.
  - It asks the scheduler once a round, however many jobs there are.
  - For a job from M(jobwarden.hpc.job_submit), on the same host and login, it needs no accounting database.
extends_documentation_fragment:
  - jobwarden.hpc.attributes
  - jobwarden.hpc.scheduler
attributes:
  check_mode:
    details: Does not wait, because a submission in check mode gives no job to wait for.
options:
  job:
    description: One id or a list of them, quoted.
    type: raw
  timeout:
    description: The most seconds to wait. By default there is no limit.
    type: float
  interval:
    description: Seconds between queries. By default they grow from 0.2 to 15.
    type: float
"""

EXAMPLES = r"""
- name: Wait for the jobs of an earlier task
  jobwarden.hpc.job_wait:
    job: "{{ submitted.jobs | map(attribute='job') }}"
    timeout: 7200
"""

RETURN = r"""
state:
  description:
    - V(completed), V(failed), V(timeout), V(cancelled), V(killed) or V(unknown). An array has its worst task's.
    - V(error) if the job cannot start until someone steps in. If O(timeout) ran out, its state in the queue.
  returned: for a single job
  type: str
exit_status:
  description: That of the command, or null if it has none.
  returned: for a single job
  type: int
jobs:
  description: Each C(job), with its C(state), C(exit_status), C(reason), C(run_dir) and C(tasks), and if it C(ended).
  returned: unless the scheduler could not be asked
  type: list
  elements: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import schedulers
from ..module_utils.hosts.head import Head
from ..module_utils.module_front import SCHEDULER_OPTION, finish, job_ids
from ..module_utils.submit import waiting


def main() -> None:
    module = AnsibleModule(
        {"job": {"type": "raw"}, "timeout": {"type": "float"}, "interval": {"type": "float"}, **SCHEDULER_OPTION},
        supports_check_mode=True,
    )
    options = module.params

    def work() -> dict[str, Any]:
        ids = job_ids(options["job"])
        if module.check_mode:
            return {"changed": False, "skipped": True, "msg": "check mode does not wait"}
        scheduler = schedulers.choose(Head(), options["scheduler"])
        return waiting.wait(scheduler, ids, options["timeout"], options["interval"])

    finish(module, work)


if __name__ == "__main__":
    main()
