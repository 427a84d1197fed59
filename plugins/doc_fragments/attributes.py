# SPDX-License-Identifier: GPL-3.0-or-later
class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
attributes:
  check_mode:
    description: Can say what it would do, and change nothing.
    support: full
  diff_mode:
    description: Can show what changed, before and after.
    support: none
  idempotent:
    description: A second run with the same options changes nothing.
    support: full
"""
