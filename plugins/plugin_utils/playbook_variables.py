# SPDX-License-Identifier: GPL-3.0-or-later
"""Our playbooks fill each option from the variable of its name. Two ways in which that goes wrong are undone here."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ansible.errors import AnsibleActionFail, AnsibleError, AnsibleUndefinedVariable

# A task variable: the options that say what to act on. An inventory's `owner` means something else.
FROM_CALLER = "jobwarden_from_caller"


def correct(task: Any, templar: Any, task_vars: Mapping[str, Any], options: Iterable[str]) -> None:
    if FROM_CALLER not in task_vars:
        return
    ignored = set(task_vars[FROM_CALLER]) - _callers(task, task_vars["inventory_hostname"])
    for name in options:
        if name in ignored:
            task.args.pop(name, None)
        elif name in task_vars and name not in task.args:
            _must_resolve(name, task_vars[name], templar)


def _callers(task: Any, host: str) -> set[str]:
    """The names of extra variables, of an import's, and of those that earlier tasks have set."""
    manager = task.get_variable_manager()
    set_by_tasks = (*manager._nonpersistent_fact_cache.get(host, ()), *manager._vars_cache.get(host, ()))
    return {*manager.get_vars(play=task.get_play(), include_hostvars=False), *set_by_tasks}


def _must_resolve(name: str, value: Any, templar: Any) -> None:
    """A value that refers to an undefined variable passes for no value, and no `job` means all of the owner's."""
    try:
        templar.template(value)
    except AnsibleUndefinedVariable as error:
        raise AnsibleActionFail(f"{name} is set, but has no value ({error.message}). Nothing was changed.") from None
    except AnsibleError:  # it is `omit`
        return
