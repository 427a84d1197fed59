# SPDX-License-Identifier: GPL-3.0-or-later
class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  report:
    description: A file in which to save the result as JSON. It is written in check mode too.
    type: path
  write_on:
    description:
      - Where the report is written, and any page or metrics. What AWX's controller holds is lost when the job ends.
      - V(head) is the host that runs the scheduler's commands. The file belongs to the user who runs them.
    type: str
    choices: [controller, head]
    default: controller
    version_added: 0.2.0
  print_table:
    description: Print the result for a person to read.
    type: bool
    default: false
"""

    QUERY = r"""
options:
  query:
    description: A JMESPath expression. It is applied to the result, on the controller, and gives C(query_result).
    type: str
"""
