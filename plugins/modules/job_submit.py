# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: job_submit
short_description: Submit jobs to any batch scheduler
version_added: 0.1.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - Writes a job script into a new run directory and submits it. Run it on the scheduler's head node.
  - An option that the scheduler cannot honour is an error. A job that is refused leaves nothing behind.
  - Quote every value that YAML might read as a number or a truth value. Where text is wanted, those are refused.
extends_documentation_fragment:
  - jobwarden.hpc.attributes
  - jobwarden.hpc.delivery
  - jobwarden.hpc.playbook
  - jobwarden.hpc.scheduler
attributes:
  check_mode:
    details: Returns the script and submits nothing.
  idempotent:
    support: partial
    details: Only with O(key).
options:
  jobs:
    description:
      - Many jobs in one task. Each entry has any of the options from O(command) to O(key).
      - Options of the task itself apply to every entry that does not have them.
      - All are checked before the first is submitted. They go in in order, and a refusal stops the rest.
    type: list
    elements: dict
  user:
    description: Submit as this user, which only root can. Root must give it, even if it is V(root).
    type: str
  site:
    description: A site profile. By default, the one in C(/etc/jobwarden/profiles) that claims the host.
    type: str
  timeout:
    description: The most seconds for each scheduler command.
    type: float
    default: 60
  wait:
    description:
      - Return when the jobs have ended, and fail unless all of them completed.
      - Each job then also has the fields that M(jobwarden.hpc.job_wait) returns, such as C(state) and C(exit_status).
    type: bool
    default: false
    version_added: 0.2.0
  wait_timeout:
    description: The most seconds to O(wait). By default there is no limit. The jobs go on.
    type: float
    version_added: 0.2.0
  command:
    description:
      - The program and its arguments, as a list. Each arrives byte for byte.
      - Text is split into words as a shell would split it, but nothing is expanded.
    type: raw
  name:
    description: The job's name, V(job) by default.
    type: raw
  processes:
    description: How many processes, 1 by default.
    type: raw
  per_node:
    description: Processes on each node.
    type: raw
  walltime:
    description: Such as V("24:00:00"), V(2h30m) or V("1-12:00:00").
    type: raw
  memory:
    description: On each node, such as V(4G).
    type: raw
  memory_per_process:
    description: For each process, instead of O(memory).
    type: raw
  gpus:
    description: On each node.
    type: raw
  queue:
    description: The queue, partition or class.
    type: raw
    aliases: [partition]
  account:
    description: The account or project to charge.
    type: raw
  constraint:
    description: A feature that the nodes must have, in the scheduler's terms.
    type: raw
  parallel_environment:
    description: Grid Engine's. By default, one that gives the placement, with tight integration if there is one.
    type: raw
  exclusive:
    description: Share no node with another job.
    type: raw
  mail:
    description: When to send mail. Any of V(start), V(end) and V(fail), or V(all).
    type: raw
  email:
    description: Where to send it.
    type: raw
  environment:
    description: A mapping of variables to set for the job. They are written into its script.
    type: raw
  array:
    description: The tasks of an array, such as V("1-100"), V("1-99:2") or V("1-100%10").
    type: raw
  placeholder:
    description: Text in O(command), such as V("@"), that is replaced by each task's index.
    type: raw
    version_added: 0.2.0
  after:
    description: Ids of jobs that must have ended first.
    type: raw
  after_ok:
    description: Ids of jobs that must have succeeded first.
    type: raw
  prefix:
    description: A profiler or other command to put before the launcher.
    type: raw
  launcher:
    description: V(mpirun), V(srun), V(aprun), V(runjob) or V(none). By default, V(mpirun) for more than one process.
    type: raw
  launcher_options:
    description: More arguments for the launcher.
    type: raw
  scheduler_options:
    description: More arguments for the scheduler's submit command; for LoadLeveler, V(keyword=value).
    type: raw
  site_parameters:
    description: A mapping of values for the parameters that the site profile defines.
    type: raw
  allocate:
    description: Use Slurm's C(salloc), so that the script runs on the head and only the launcher reaches the nodes.
    type: raw
  directory:
    description: Where the command runs and its run directory is made. By default, the user's home.
    type: raw
  key:
    description: Submit only once. Every later run with this key, user and scheduler returns the same job.
    type: raw
seealso:
  - module: jobwarden.hpc.job_wait
  - module: jobwarden.hpc.job_info
"""

EXAMPLES = r"""
- name: Submit an MPI job for alice, once
  jobwarden.hpc.job_submit:
    user: alice
    command: [./solve, --mesh, wing tip.msh]
    processes: 64
    walltime: 2h30m
    key: wing-baseline
  register: solve

- name: Submit three jobs in one task
  jobwarden.hpc.job_submit:
    walltime: 10m
    jobs:
      - command: ./sample 0.1
      - command: ./sample 0.2
      - command: ./sample 0.4
        walltime: 1h
"""

RETURN = r"""
job:
  description: The job's id. In check mode it is null, unless the key was used before.
  returned: for a single job
  type: str
run_dir:
  description: The directory with the job's script and output.
  returned: for a single job
  type: str
script:
  description: The job script.
  returned: for a single job
  type: str
jobs:
  description:
    - For each job that went in, its C(job), C(name), C(run_dir), C(output), C(script), C(submit_command) and
      C(cluster), and whether it is new (C(changed)).
  returned: unless nothing could be done
  type: list
  elements: dict
notes:
  description: Warnings of the scheduler and of the site profile.
  returned: unless nothing could be done
  type: list
  elements: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.errors import UsageError
from ..module_utils.module_front import SCHEDULER_OPTION, finish
from ..module_utils.schedulers import description
from ..module_utils.submit import following, workflow

JOB_OPTIONS = [name for name in description.OPTIONS if name != "interactive"]


def main() -> None:
    module = AnsibleModule(
        {
            # Raw, because Ansible's conversions would hide what YAML has made of a value.
            **{name: {"type": "raw"} for name in JOB_OPTIONS},
            "queue": {"type": "raw", "aliases": ["partition"]},
            "key": {"type": "raw", "no_log": False},
            "jobs": {"type": "list", "elements": "dict"},
            "user": {"type": "str"},
            "wait": {"type": "bool", "default": False},
            "wait_timeout": {"type": "float"},
            "site": {"type": "str"},
            "timeout": {"type": "float", "default": workflow.TIMEOUT},
            **SCHEDULER_OPTION,
        },
        supports_check_mode=True,
    )
    options = module.params

    def work() -> dict[str, Any]:
        shared = {name: options[name] for name in JOB_OPTIONS}
        entries = [{}] if options["jobs"] is None else options["jobs"]
        if any("interactive" in entry for entry in entries):
            raise UsageError("a task has no terminal for an interactive job; use jobwarden submit --interactive")
        if any(entry.keys() >= {"queue", "partition"} for entry in entries):
            raise UsageError("a job has both queue and partition, which are one option; give one")
        entries = [{"queue" if name == "partition" else name: entry[name] for name in entry} for entry in entries]
        requests = [{**shared, **entry, "interactive": False} for entry in entries]
        where = options["scheduler"], options["site"], options["user"]
        if options["wait_timeout"] is not None and (options["wait_timeout"] < 0 or not options["wait"]):
            raise UsageError("wait_timeout goes with wait, and cannot be negative")
        result = workflow.submit(workflow.SubmitOptions(requests, *where, module.check_mode, options["timeout"]))
        if options["wait"] and result["jobs"] and not (module.check_mode or result["failed"]):
            return following.until_ended(result, options["wait_timeout"], options["timeout"])
        return result

    finish(module, work)


if __name__ == "__main__":
    main()
