#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
from __future__ import annotations

DOCUMENTATION = r"""
module: priority_info
short_description: Show what each waiting job's priority is made of
version_added: 0.1.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - Ranks the waiting jobs by Maui's, Slurm's or Grid Engine's model, with parts that sum to each priority.
  - Compares two jobs, and predicts the order under other settings or at a later time. The cluster is not changed.
  - Run it on a host that has the scheduler's commands. Paths are on that host, but for O(html) and O(report).
extends_documentation_fragment:
  - jobwarden.hpc.attributes
  - jobwarden.hpc.scheduler
  - jobwarden.hpc.delivery
  - jobwarden.hpc.playbook
  - jobwarden.hpc.delivery.query
options:
  model:
    description: By default the scheduler's own, or V(maui) if it has none or O(config) is given.
    type: str
    choices: [maui, slurm, gridengine]
  config:
    description: The C(maui.cfg). By default the one in E(MAUIHOMEDIR) or in a usual place.
    type: path
  stats_dir:
    description: The directory of Maui's C(FS.*) files. By default C(STATDIR), or C(stats) beside O(config).
    type: path
  snapshot:
    description: Read the queue from this file and ask no scheduler.
    type: path
  save:
    description: Write a snapshot of the queue and its settings. It is not written in check mode.
    type: path
  set:
    description: Settings to try, by the scheduler's own names. Quote times, which YAML would read in base 60.
    type: dict
    default: {}
  try_config:
    description: Another C(maui.cfg), C(slurm.conf) or output of C(qconf -ssconf) to try.
    type: path
  at:
    description: A later time at which to rank the same jobs, such as V(+6h) or V(2030-01-31T09:00).
    type: str
  explain:
    description: Two job ids, as text. The result says why one is ahead, and when waiting alone would reverse that.
    type: raw
  owner:
    description: Return only this user's jobs. Their places, and the totals, are still those of the whole queue.
    type: str
    version_added: 0.2.0
  top:
    description: Return only this many jobs. Totals still cover all.
    type: int
  format:
    description: Also return the report as text. V(diagnose) is Maui's C(diagnose -p).
    type: str
    choices: [table, csv, diagnose, settings]
  html:
    description: A file on the controller in which to save the report as one HTML page.
    type: path
"""

EXAMPLES = r"""
- name: See who would move if waiting counted for more
  jobwarden.hpc.priority_info:
    set:
      PriorityWeightAge: 50000
    query: "jobs[?move != `0`].[id, move]"
  register: trial

- name: Publish the order of a Torque queue under Maui
  jobwarden.hpc.priority_info:
    config: /var/spool/maui/maui.cfg
    html: priority.html
"""

RETURN = r"""
jobs:
  description:
    - The eligible jobs in order, each with C(place), C(id), C(name), C(owner), C(queue) and C(priority).
    - C(parts) maps names to numbers that sum to the priority, and C(shares) gives them as signed percentages.
    - Slurm adds C(tier), both live models add C(stale), and a what-if adds C(move), C(was_place) and C(was_priority).
  returned: success
  type: list
  elements: dict
eligible:
  description: How many there are, whatever O(top) says.
  returned: success
  type: int
ineligible:
  description: The waiting jobs that have no place, each with its C(reason).
  returned: success
  type: list
  elements: dict
totals:
  description: Each part's C(total), its C(share) of all priority, and the percentage of pairs of jobs it C(decides).
  returned: success
  type: list
  elements: dict
findings:
  description: Settings that are ignored, misread or without effect, each with C(file), C(line), C(message) and C(fix).
  returned: success
  type: list
  elements: dict
settings:
  description: The settings by which the jobs were ranked.
  returned: success
  type: dict
what_if:
  description:
    - What was tried and how many jobs C(moved), or null.
    - C(owners) has each C(owner) whose jobs moved, with her C(jobs), how many go C(up) and C(down), and C(mean_move).
  returned: success
  type: dict
explanation:
  description: For O(explain), C(ahead), C(behind), C(decided_by), C(differences) and C(reverses_after) in seconds.
  returned: success
  type: dict
summary:
  description: The report for a person, cut to the first jobs.
  returned: success
  type: str
text:
  description: The report in O(format).
  returned: when O(format) is given
  type: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.module_front import SCHEDULER_OPTION, finish, job_ids
from ..module_utils.priority import workflow


def main() -> None:
    module = AnsibleModule(
        {
            **SCHEDULER_OPTION,
            **{name: {"type": "path"} for name in ("config", "stats_dir", "snapshot", "save", "try_config")},
            "model": {"type": "str", "choices": list(workflow.MODELS)},
            "set": {"type": "dict", "default": {}},
            "at": {"type": "str"},
            "explain": {"type": "raw"},
            "owner": {"type": "str"},
            "top": {"type": "int"},
            "format": {"type": "str", "choices": list(workflow.TEXTS)},
        },
        supports_check_mode=True,
    )
    options = module.params

    def work() -> dict[str, Any]:
        request = workflow.Request(**options)._replace(
            set={name: str(value) for name, value in options["set"].items()},
            explain=job_ids(options["explain"]),
            save=None if module.check_mode else options["save"],
        )
        return workflow.result(workflow.analyse(request), request.format)

    finish(module, work)


if __name__ == "__main__":
    main()
