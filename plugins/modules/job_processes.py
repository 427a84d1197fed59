#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
from __future__ import annotations

DOCUMENTATION = r"""
module: job_processes
short_description: End what a job that is over has left on one host
version_added: 0.1.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - The workflow of M(jobwarden.hpc.job_cleanup) with O(jobwarden.hpc.job_cleanup#module:leftovers_only), as a plain
    task for one host. It never deletes a job, and leaves a run that the scheduler lists alone.
  - The host must be able to run the scheduler's commands.
  - It sees only this host, so it misses ranks that nothing but a process on another host ties to the job.
extends_documentation_fragment:
  - jobwarden.hpc.attributes
  - jobwarden.hpc.scheduler
options:
  job:
    description: One id or a list of them, quoted.
    type: raw
    required: true
  owner:
    description: Refuse a job that belongs to anyone else, and end only this user's processes.
    type: str
  grace:
    description: The most seconds between TERM and KILL.
    type: float
    default: 5
"""

EXAMPLES = r"""
- name: End what job 1234 left on this host
  jobwarden.hpc.job_processes:
    job: "1234"
"""

RETURN = r"""
processes:
  description: As for M(jobwarden.hpc.job_cleanup), like the rest of the result.
  returned: unless nothing could be done
  type: list
  elements: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import schedulers
from ..module_utils.hosts.fleet import Fleet
from ..module_utils.hosts.head import Head
from ..module_utils.leftovers.cleanup import workflow
from ..module_utils.leftovers.cleanup.options import GRACE, CleanupOptions
from ..module_utils.module_front import SCHEDULER_OPTION, finish, job_ids


def main() -> None:
    module = AnsibleModule(
        {
            "job": {"type": "raw", "required": True},
            "owner": {"type": "str"},
            "grace": {"type": "float", "default": GRACE},
            **SCHEDULER_OPTION,
        },
        supports_check_mode=True,
    )
    options = module.params

    def work() -> dict[str, Any]:
        head = Head()
        order = CleanupOptions(
            job_ids(options["job"]),
            options["owner"],
            leftovers_only=True,
            dry_run=module.check_mode,
            grace=options["grace"],
            hosts=[head.facts.hostname],
        )
        fleet = Fleet(head.transport, may_signal=lambda host: host == head.facts.hostname)
        return workflow.clean(order, schedulers.choose(head, options["scheduler"]), fleet)

    finish(module, work)


if __name__ == "__main__":
    main()
