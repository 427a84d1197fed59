# SPDX-License-Identifier: GPL-3.0-or-later
class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  report:
    description: A file on the controller in which to save the result as JSON. It is written in check mode too.
    type: path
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
