# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION = r"""
module: orphan_sweep
short_description: End the processes that finished jobs left on a fleet
version_added: 0.1.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - Ends processes that are tied to a job that is gone, to an earlier run of a requeued job, or to an MPI launch whose
    launcher is gone, and removes their MPI's files. It never deletes a job.
  - It ends nothing if the scheduler's listing may be wrong, or while the pause file exists.
  - Each slice of an inventory is swept correctly on its own.
  - O(enforce), O(strays), O(min_age) and the exemptions can also be set for a host or a group in the inventory, under
    these names or with C(jobwarden_) before them. The more careful value holds on each host, and exemptions add up.
extends_documentation_fragment:
  - jobwarden.hpc.attributes
  - jobwarden.hpc.delivery
  - jobwarden.hpc.fleet
  - jobwarden.hpc.playbook
  - jobwarden.hpc.playbook.recap
  - jobwarden.hpc.scheduler
options:
  hosts:
    description:
      - The hosts to sweep. Those that the scheduler does not have are left alone.
      - By default the compute group and whatever else C(--limit) picks. With no such group the whole inventory, and
        with no inventory all of the scheduler's hosts.
    type: list
    elements: str
  sliced:
    description: The inventory is one of AWX's slices. It may be empty, and the hosts that it lacks are other slices'.
    type: bool
    default: false
    version_added: 0.2.0
  enforce:
    description: If false, only report.
    type: bool
    default: true
    version_added: 0.2.0
  fail_on_orphans:
    description: Fail if there are stuck jobs, or orphans that were only reported. AWX can then notify someone.
    type: bool
    default: false
    version_added: 0.2.0
  owner:
    description: Look only at this user's processes.
    type: str
  strays:
    description: What to do with ordinary users' processes that nothing ties to a job or a login.
    type: str
    choices: [report, kill]
    default: report
  min_age:
    description: Spare processes that are younger than this many seconds.
    type: float
    default: 60
  max_jobs:
    description: End nothing, and fail, if more jobs than this have orphans. That looks like a wrong listing.
    type: int
    default: 25
  max_unreachable:
    description:
      - Fail if more than this percentage of the hosts cannot be swept.
      - Hosts that the scheduler knows to be down or powered down do not count.
    type: float
    default: 0
  grace:
    description: The most seconds between TERM and KILL.
    type: float
    default: 5
  drain:
    description: Drain a node on which a process would not die.
    type: bool
    default: false
  trust_unproven:
    description: Act, and not only report, under a scheduler that this collection is not tested on for real.
    type: bool
    default: false
  exempt_users:
    description: Users whose processes are never ended. If one is not known on the head, nothing is ended.
    type: list
    elements: str
    default: []
  exempt_groups:
    description: Groups whose members' processes are never ended. If one is not known on the head, nothing is ended.
    type: list
    elements: str
    default: []
  exempt_commands:
    description: One or a list of shell patterns, each for a program's name or a whole command line.
    type: raw
    default: []
  exempt_rules:
    description: One or a list of JMESPath expressions. A process is exempt if one is true of its row in RV(processes).
    type: raw
    default: []
  prometheus:
    description: A file in which to write metrics for the textfile collector.
    type: path
  html:
    description: A file in which to write a page with a map of the fleet.
    type: path
"""

EXAMPLES = r"""
- name: End proven orphans, except those of a Jupyter server
  jobwarden.hpc.orphan_sweep:
    exempt_commands: ["*jupyter*"]
    exempt_rules: ["user == 'bob' && host == 'node1'"]
  run_once: true
"""

RETURN = r"""
counts:
  description: Numbers of orphans, strays, ended processes, stuck jobs, and hosts asked, reached and unreachable.
  returned: unless nothing could be done
  type: dict
groups:
  description: The processes by job, user and result, with their C(hosts), C(cpu_seconds), C(memory_bytes) and C(gpus).
  returned: unless nothing could be done
  type: list
  elements: dict
processes:
  description: As for M(jobwarden.hpc.job_cleanup), with a C(kind) that is V(job), V(launch) or V(stray).
  returned: unless nothing could be done
  type: list
  elements: dict
stuck:
  description: Jobs that are deleted or completing and still listed, with the hosts that they are C(held_by).
  returned: unless nothing could be done
  type: list
  elements: dict
hosts:
  description:
    - The names of those C(asked), C(reached), C(unreachable), C(failed), C(foreign) and C(drained).
    - Those that the scheduler knows to be C(down) or C(off) were not swept, and are no failure.
  returned: unless nothing could be done
  type: dict
problems:
  description: Why the task failed, each with its C(host) and C(message).
  returned: unless nothing could be done
  type: list
  elements: dict
"""
