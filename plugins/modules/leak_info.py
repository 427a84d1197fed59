# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION = r"""
module: leak_info
short_description: Sum up what jobs left behind, by user, program or node
version_added: 0.2.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - Counts each leak once, whether it was ended or only reported by a scheduled sweep or an epilog.
  - Gathers the logs of the head and of the scheduler's nodes. Without root it sees only the caller's leaks.
  - It fails, and returns the rest, if a host does not answer or a line is damaged.
extends_documentation_fragment:
  - jobwarden.hpc.attributes
  - jobwarden.hpc.delivery
  - jobwarden.hpc.delivery.query
  - jobwarden.hpc.fleet
  - jobwarden.hpc.scheduler
options:
  by:
    description: What a row is.
    type: str
    choices: [user, program, node]
    default: user
  since:
    description: The start of the period, such as V(7d) or V(2025-03-01), in the controller's time zone.
    type: str
    default: 30d
  user:
    description: Only this user's leaks.
    type: str
  html:
    description: Write a page with the trend to this file.
    type: path
"""

EXAMPLES = r"""
- name: Find this week's three worst programs
  jobwarden.hpc.leak_info:
    by: program
    since: 7d
    query: "rows[:3].[name, core_hours]"
  run_once: true
  register: worst
"""

RETURN = r"""
rows:
  description:
    - Worst first, each with C(name), C(jobs), C(processes), C(not_ended), C(core_hours), C(gpu_hours), and
      C(launches), which counts its jobs by how they were launched.
    - C(avoidable_core_hours) and C(avoidable_gpu_hours) were held after a report that did not end the leak.
    - C(unknown_core_hours) and C(unknown_gpu_hours) are the most that may be missing, where a job's end is not known.
  returned: unless nothing could be done
  type: list
  elements: dict
totals:
  description: The same fields for all rows together.
  returned: unless nothing could be done
  type: dict
days:
  description: The trend. Each UTC C(day) has C(jobs), C(processes), C(core_hours) and C(gpu_hours).
  returned: unless nothing could be done
  type: list
  elements: dict
launches:
  description: Each way of launching that leaked, with its C(launch), C(jobs), C(meaning) and C(fix).
  returned: unless nothing could be done
  type: list
  elements: dict
problems:
  description: Each C(host) whose logs were not read whole, with a C(message).
  returned: unless nothing could be done
  type: list
  elements: dict
"""
