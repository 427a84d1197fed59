# SPDX-License-Identifier: GPL-3.0-or-later
class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  scheduler:
    description:
      - The scheduler to ask. One of V(gridengine), V(slurm), V(pbs), V(torque), V(moab), V(loadleveler), V(lsf) and
        V(local).
      - jobwarden has never been run on a real V(moab), V(loadleveler) or V(lsf). Try check mode first.
      - V(auto) takes the site's setting, or else the one scheduler that is set up. It fails when there are two.
    type: str
    default: auto
"""
