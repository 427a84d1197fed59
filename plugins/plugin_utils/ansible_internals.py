# SPDX-License-Identifier: GPL-3.0-or-later
"""Every use of an attribute that Ansible keeps private. A release of ansible-core that moves one is mended here.

Other files use only public attributes, and those that a plugin inherits, such as `self._task`.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ansible import constants
from ansible.errors import AnsibleError
from ansible.release import __version__ as ANSIBLE_VERSION

_Result = TypeVar("_Result")


def _private(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """Turn the failure of a function that reaches into Ansible into a message that names the version."""

    @functools.wraps(function)
    def checked(*arguments: Any) -> _Result:
        try:
            return function(*arguments)
        except (AttributeError, TypeError) as error:
            raise UnsupportedAnsibleError(
                f"jobwarden does not work with ansible-core {ANSIBLE_VERSION} ({error}). "
                "Use an earlier ansible-core, or a later jobwarden."
            ) from None

    return checked


class UnsupportedAnsibleError(AnsibleError):
    """This ansible-core lacks something that we rely on."""


# The inventory


@_private
def variable_manager_of(hostvars: Any) -> Any:
    """For a lookup or a filter, which has no task to ask."""
    return hostvars._variable_manager


@_private
def inventory_of(variable_manager: Any) -> Any:
    """The InventoryManager."""
    return variable_manager._inventory


@_private
def limit_patterns(inventory: Any) -> list[str]:
    """The parts of --limit, with any @FILE read."""
    return [str(pattern) for pattern in inventory._subset or () if pattern]


# Variables


@_private
def set_by_tasks(variable_manager: Any, host: str) -> dict[str, Any]:
    """What set_fact, register and include_vars have set on a host."""
    return {**variable_manager._vars_cache.get(host, {}), **variable_manager._nonpersistent_fact_cache.get(host, {})}


@_private
def without_extra_vars(variable_manager: Any) -> Any:
    """A variable manager that shows the values which extra variables hide."""
    plain = copy.copy(variable_manager)
    vars(plain).update(vars(variable_manager))  # ansible-core 2.16 copies only some attributes
    plain._extra_vars = {}
    if plain.extra_vars:
        raise AttributeError("the extra variables are not in _extra_vars")
    return plain


@_private
def without_facts(variable_manager: Any, host: Any) -> Mapping[str, Any]:
    """A host's variables. To add its facts, Ansible would list its plugins on disk, which is most of the cost."""
    before, constants.INJECT_FACTS_AS_VARS = constants.INJECT_FACTS_AS_VARS, False
    try:
        variables: Mapping[str, Any] = variable_manager.get_vars(host=host, include_hostvars=False)
    finally:
        constants.INJECT_FACTS_AS_VARS = before
    return variables


@_private
def task_variables(variable_manager: Any, task: Any, host: Any) -> dict[str, Any]:
    """A host's variables as the task would see them there. Without `_hosts`, Ansible lists every host for each host."""
    alone = [host.name]
    return dict(variable_manager.get_vars(play=task.get_play(), host=host, task=task, _hosts=alone, _hosts_all=alone))


# Connections


@_private
def written_connection(task: Any) -> str:
    """The `connection` keyword. Ansible overwrites the task's with the plugin that it chose for the task's own host."""
    written: str = (task.get_ds() or {}).get("connection") or task._parent.connection
    return written


@_private
def load_name(plugin: Any) -> str:
    """The name under which a plugin's options are registered."""
    return str(plugin._load_name)


@_private
def shell_of(connection: Any) -> Any:
    """A connection's shell plugin."""
    return connection._shell


@_private
def ssh_command(connection: Any) -> list[bytes]:
    """The program and the options with which the built-in ssh plugin would connect. The host is not among them."""
    connection.host = connection.get_option("host")
    return list(connection._build_command(connection.get_option("ssh_executable"), "ssh"))


def callers_variables(variable_manager: Any, task: Any, host: str) -> Mapping[str, Any]:
    """Extra variables, those of the play or an import, and those that earlier tasks set. None is the inventory's."""
    of_the_play = variable_manager.get_vars(play=task.get_play(), include_hostvars=False)
    return {**of_the_play, **task.get_vars(), **set_by_tasks(variable_manager, host), **variable_manager.extra_vars}
