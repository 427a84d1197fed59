# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION = r"""
module: job_cleanup
short_description: Delete batch jobs and end every process that they left on any host
version_added: 0.1.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - Surveys the job's hosts, stores the survey on the head, deletes the job, ends its processes, removes its MPI's
    files, and verifies that nothing is left.
  - Fails if any host could not be verified. Running it again finishes the work.
extends_documentation_fragment:
  - jobwarden.hpc.attributes
  - jobwarden.hpc.delivery
  - jobwarden.hpc.fleet
  - jobwarden.hpc.playbook
  - jobwarden.hpc.playbook.recap
  - jobwarden.hpc.scheduler
options:
  job:
    description:
      - One id or a list of them, in the scheduler's own syntax, such as V("1234"), V("7.3") or V("7_[1-9]").
      - Quote it. A number is refused, because YAML reads V(1234_5) as V(12345).
    type: raw
  owner:
    description:
      - With O(job), refuse a job that belongs to anyone else.
      - With O(all_jobs), the user whose jobs to clean.
    type: str
  all_jobs:
    description: Clean all of the jobs of O(owner). An owner alone is refused.
    type: bool
    default: false
    version_added: 0.2.0
  reason:
    description: Why, for the logs. The job's owner can read it there.
    type: str
    version_added: 0.2.0
  leftovers_only:
    description: Never delete. End only what is left of runs that are over.
    type: bool
    default: false
  hosts:
    description: Look only on these hosts, and on the first host of a requeued job's new run.
    type: list
    elements: str
  unattended:
    description:
      - For runs that no person asked for, which must be O(leftovers_only).
      - Heed the pause file, the site's exemptions and the protections that the inventory sets for each host, and only
        report under a scheduler that is not tested for real.
    type: bool
    default: false
  force:
    description: Force a job that is still listed out of the queue, once its processes are verified gone.
    type: bool
    default: false
  wait:
    description: Wait for the jobs to leave the queue, and fail if they do not.
    type: bool
    default: false
  wait_timeout:
    description: The most seconds to wait.
    type: float
    default: 120
  grace:
    description: The most seconds between TERM and KILL.
    type: float
    default: 5
seealso:
  - module: jobwarden.hpc.job_processes
"""

EXAMPLES = r"""
- name: Delete a job, if it is alice's, and all that it left
  jobwarden.hpc.job_cleanup:
    job: "1234"
    owner: alice
    wait: true
  run_once: true
"""

RETURN = r"""
jobs:
  description: Each id, with its C(owner), C(state) and C(hosts), and whether it was C(deleted) and is C(listed).
  returned: unless nothing could be done
  type: list
  elements: dict
processes:
  description: Each match or stray, with its C(host), C(pid), C(command), C(verdict), C(why) and C(result).
  returned: unless nothing could be done
  type: list
  elements: dict
files:
  description: Each shared-memory segment or session directory, with its C(host), C(path), C(result) and C(size_bytes).
  returned: unless nothing could be done
  type: list
  elements: dict
hosts:
  description:
    - The names of the hosts that were C(asked), C(reached), C(unreachable), C(failed) or C(excluded).
    - Those that the scheduler knows to be C(down) or C(off) were not checked, and are no failure.
  returned: unless nothing could be done
  type: dict
problems:
  description: Why the task failed, each with its C(host) and C(message).
  returned: unless nothing could be done
  type: list
  elements: dict
"""
