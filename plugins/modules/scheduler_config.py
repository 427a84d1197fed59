# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION = r"""
module: scheduler_config
short_description: Set the settings of Grid Engine's scheduler
version_added: 0.1.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - Sets the named settings of C(qconf -ssconf), leaves the others as they are, and reads them back.
  - A value that differs only in spelling, such as V(15) for V(0:0:15), is no change.
  - If any value is wrong, nothing is changed.
  - Run it on an administrative host, as a Grid Engine manager.
extends_documentation_fragment:
  - jobwarden.hpc.attributes
attributes:
  diff_mode:
    support: full
options:
  settings:
    description:
      - Values by Grid Engine's own names, such as C(weight_urgency), C(schedule_interval) or C(load_formula).
      - A load formula loses its blanks, and must be a sum of numbers and of weighted numeric complexes.
      - With none, the module only returns the present settings.
    type: dict
    default: {}
  scheduler:
    description: Only Grid Engine has these settings. The option is there for C(module_defaults).
    type: str
    choices: [auto, gridengine]
    default: auto
"""

EXAMPLES = r"""
- name: Favour jobs that have waited, and fill the emptiest hosts first
  jobwarden.hpc.scheduler_config:
    settings:
      weight_waiting_time: 0.5
      schedule_interval: "0:0:10"
      load_formula: np_load_avg * 2 - slots
  become: true
"""

RETURN = r"""
settings:
  description: Every setting as it now is, or in check mode as it would be.
  returned: success
  type: dict
changes:
  description: Each setting that changed, with its value C(before) and C(after).
  returned: success
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.hosts.head import Head
from ..module_utils.module_front import finish
from ..module_utils.schedulers.gridengine import GridEngine, sched_conf


def main() -> None:
    options = {
        "settings": {"type": "dict", "default": {}},
        "scheduler": {"type": "str", "choices": ["auto", "gridengine"], "default": "auto"},
    }
    module = AnsibleModule(options, supports_check_mode=True)
    finish(module, lambda: sched_conf.configure(GridEngine(Head()), module.params["settings"], module.check_mode))


if __name__ == "__main__":
    main()
