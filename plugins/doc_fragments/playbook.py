# SPDX-License-Identifier: GPL-3.0-or-later
class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  from_variables:
    description:
      - Take each option that the task does not give from the variable of its name, as the collection's playbooks do.
      - The variables C(dry_run) and C(scheduler_environment) then stand for check mode and the task's environment.
      - An extra variable that is a near miss of an option fails the task before anything changes.
      - From an inventory, an option that could end, write or remove more counts only as C(jobwarden_NAME).
    type: bool
    default: false
    version_added: 0.2.0
"""

    RECAP = r"""
options:
  recap:
    description:
      - Leave the printing and the verdict to the playbook C(jobwarden.hpc.recap), which must come next, and set the
        artifact for AWX. Register the result as C(jobwarden_result).
    type: bool
    default: false
    version_added: 0.2.0
"""
