# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION = r"""
module: history_info
short_description: Say who or what ended which processes, when and why
version_added: 0.2.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - Gathers the logs of the head and of the scheduler's nodes. Without root it sees only what concerns the caller.
  - It fails, and returns the rest, if a host does not answer or a line is damaged.
extends_documentation_fragment:
  - jobwarden.hpc.attributes
  - jobwarden.hpc.delivery
  - jobwarden.hpc.delivery.query
  - jobwarden.hpc.fleet
  - jobwarden.hpc.scheduler
options:
  user:
    description: Only what was done to this user's jobs and processes.
    type: str
  job:
    description: Only this job, with its tasks. Quote the id.
    type: raw
  hosts:
    description: Only what was done on these hosts.
    type: list
    elements: str
  since:
    description: Such as V(12h), V(7d), V(today) or V(2025-03-01 14:00), in the controller's time zone.
    type: str
  last:
    description: How many of the newest entries to return, or V(0) for all.
    type: int
    default: 200
"""

EXAMPLES = r"""
- name: Find who ended the processes of job 1234
  jobwarden.hpc.history_info:
    job: "1234"
    query: "entries[?signal].[time, host, pid, by]"
  run_once: true
  register: found
"""

RETURN = r"""
entries:
  description:
    - Oldest first, each with C(time) in UTC, C(host), C(event), C(scheduler), C(job), C(user), C(pid), C(command),
      C(path), C(signal), C(why) and C(reason). What does not apply is null.
    - C(by) says in words who or what did it. Its parts are C(who), C(via), C(awx_user), C(awx_job) and C(awx_schedule).
  returned: unless nothing could be done
  type: list
  elements: dict
more:
  description: Whether older entries match too.
  returned: unless nothing could be done
  type: bool
problems:
  description: Each C(host) whose logs were not read whole, with a C(message).
  returned: unless nothing could be done
  type: list
  elements: dict
"""
