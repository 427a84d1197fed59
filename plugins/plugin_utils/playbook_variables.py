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
    ignored = not_given(task, task_vars)
    for name in options:
        if name in ignored:
            task.args.pop(name, None)
        elif name in task_vars and name not in task.args:
            _must_resolve(name, task_vars[name], templar)


def not_given(task: Any, task_vars: Mapping[str, Any]) -> set[str]:
    """Those of FROM_CALLER that are no extra variables, nor an import's, nor set by an earlier task."""
    if FROM_CALLER not in task_vars:
        return set()
    manager, host = task.get_variable_manager(), task_vars["inventory_hostname"]
    set_by_tasks = manager._nonpersistent_fact_cache.get(host, ()), manager._vars_cache.get(host, ())
    without_a_host = manager.get_vars(play=task.get_play(), include_hostvars=False)
    return set(task_vars[FROM_CALLER]).difference(without_a_host, *set_by_tasks)


def _must_resolve(name: str, value: Any, templar: Any) -> None:
    """A value that refers to an undefined variable passes for no value, and no `job` means all of the owner's."""
    try:
        templar.template(value)
    except AnsibleUndefinedVariable as error:
        raise AnsibleActionFail(f"{name} is set, but has no value ({error.message}). Nothing was changed.") from None
    except AnsibleError:  # it is `omit`
        return
