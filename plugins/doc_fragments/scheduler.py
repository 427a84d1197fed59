# SPDX-License-Identifier: GPL-3.0-or-later
class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  scheduler:
    description:
      - The scheduler to ask, such as V(slurm), V(gridengine) or V(local).
      - V(auto) takes the site's setting, or else the one scheduler that is set up. It fails when there are two.
    type: str
    default: auto
"""
