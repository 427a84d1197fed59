# SPDX-License-Identifier: GPL-3.0-or-later
"""Call hosts through Ansible's own connection and become plugins, so that all of a site's settings apply."""

from __future__ import annotations

import contextlib
import os
import pwd
import shlex
import signal
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ansible import constants
from ansible.errors import AnsibleError
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.playbook.play_context import PlayContext
from ansible.plugins.loader import become_loader, connection_loader

from ..module_utils.errors import SetupError, UnreachableError
from ..module_utils.hosts.transports import failures, wire
from ..module_utils.hosts.transports.base import InProcess, Request
from ..module_utils.hosts.transports.openssh import SAY_WHY, Client
from ..module_utils.hosts.transports.sessions import Session, SessionTransport, is_this_host
from ..module_utils.node import settings
from .inventory import CONTROLLER, Inventory

_PASSWORDS = {
    "conn_pass": ("password", ("ansible_password", "ansible_ssh_pass", "ansible_ssh_password")),
    "become_pass": ("become_pass", ("ansible_become_password", "ansible_become_pass")),
}


class _Route(NamedTuple):
    connection: Any
    python: str
    becomes: bool
    argv: Sequence[bytes]  # of an ssh that we can run ourselves, and so keep open between calls; or empty


class AnsibleTransport(SessionTransport):
    def __init__(self, action: Any, inventory: Inventory, task_vars: Mapping[str, Any], head: str) -> None:
        super().__init__()
        self._task = action._task
        self._head = head
        self._templar = action._templar
        self._inventory = inventory
        self._routes: dict[str, _Route | None] = {}
        # Passwords given with -k and -K. The task's host may have put its own in their place, which stay its own.
        passwords = {
            key: getattr(action._play_context, field)
            for key, (field, variables) in _PASSWORDS.items()
            if not any(name in task_vars for name in variables)
        }
        self._context = PlayContext(self._task.get_play(), passwords)
        self._keywords = {
            **self._task.dump_attrs(),
            "timeout": action._play_context.timeout,
            "password": passwords.get("conn_pass") or None,
            "become_pass": passwords.get("become_pass") or None,
        }
        del self._keywords["retries"]  # the task's, which a connection would take for its own

    def prepare(self, host: str) -> None:
        if host not in self._routes:
            name = self._entry(host)
            try:
                with self._inventory.variables(name) as variable:
                    self._routes[host] = self._route(name, variable)
            except (AnsibleError, TypeError) as error:
                raise SetupError(host, f"its connection settings are wrong: {error}") from None

    def _entry(self, host: str) -> str:
        """The head keeps its own settings, though `compute` may have it under another spelling."""
        return host if host == self._head and self._inventory.has(host) else self._inventory.name(host)

    def _route(self, name: str, variable: Callable[[str], Any]) -> _Route | None:
        """None for the controller itself, when there is no other user to become."""

        def configure(plugin: Any, kind: str, **defaults: str) -> None:
            values = {key: variable(key) for key in constants.config.get_plugin_vars(kind, plugin._load_name)}
            options = {**defaults, **{key: value for key, value in values.items() if value is not None}}
            plugin.set_options(task_keys=self._keywords, var_options=options)

        here = name == CONTROLLER or (is_this_host(name) and not self._inventory.has(name))
        kind = variable("ansible_connection") or ("local" if here else self._connection_keyword(name))
        context = self._context.copy()
        context.remote_addr = name
        connection = connection_loader.get(kind, context, new_stdin=None)
        if connection is None:
            raise AnsibleError(f"there is no connection plugin {kind!r}")
        configure(connection, "connection", inventory_hostname=name, ansible_host=name)
        configure(connection._shell, "shell")
        local = connection.transport == "local"
        if local and not self._may_be_here(name):  # we would survey this machine, and call that host clean
            raise AnsibleError("its connection is local, but it is not this machine")

        become = variable("ansible_become")
        becomes = boolean(self._task.become or False if become is None else become)
        if becomes:
            method = variable("ansible_become_method") or self._task.become_method
            plugin = become_loader.get(method)
            if plugin is None:
                raise AnsibleError(f"there is no become method {method!r}")
            configure(plugin, "become")
            user = pwd.getpwuid(os.geteuid()).pw_name if local else connection.get_option("remote_user")
            becomes = constants.BECOME_ALLOW_SAME_USER or user != plugin.get_option("become_user")
            connection.set_become_plugin(plugin if becomes else None)
        if local and not becomes:
            return None
        python = variable("ansible_python_interpreter") or "auto"
        python = settings.load()["python"] if python.startswith("auto") else python
        return _Route(connection, python, becomes, () if becomes else _ssh_command(connection, wire.command(python)))

    def _connection_keyword(self, name: str) -> str:
        """As it was written: Ansible overwrites the task's with the plugin that it chose for the task's own host."""
        written = (self._task.get_ds() or {}).get("connection") or self._task._parent.connection
        kind: str = self._templar.template(written)
        # A play on the controller often says `connection: local`, and does not mean the nodes by it.
        return "ssh" if kind.rpartition(".")[2] == "local" and not self._may_be_here(name) else kind

    def _may_be_here(self, name: str) -> bool:
        """The inventory may know the head by any name."""
        return is_this_host(name) or name in (CONTROLLER, self._entry(self._head))

    def open(self, host: str, end: float) -> Session:
        route = self._routes[host]
        assert route
        return Client(host, route.argv)

    def call(self, host: str, request: Request, deadline: float) -> Any:
        self.prepare(host)
        route = self._routes[host]
        if route is None:
            return InProcess().call(host, request, deadline)
        if route.argv:
            return self.converse(host, request, deadline)
        connection = route.connection
        command = wire.command(route.python)
        if route.becomes:
            command = f"/bin/sh -c {shlex.quote(connection.become.build_become_command(command, connection._shell))}"
        data = self.program() + wire.encode(request)
        try:
            status, stdout, stderr = _within(
                deadline, lambda: connection.exec_command(command, in_data=data, sudoable=route.becomes)
            )
        except TimeoutError:
            raise UnreachableError(host, f"{connection.transport} timed out after {deadline:g} s") from None
        except AnsibleError as error:
            raise failures.classify(host, None, str(error)) from None
        if not wire.is_answered(stdout):
            raise failures.classify(host, status, (stderr or stdout).decode(errors="replace"))
        return wire.decode(host, stdout)


def _ssh_command(connection: Any, command: str) -> Sequence[bytes]:
    """What the built-in ssh plugin would run, unless it has more to do than run it: prompts to answer, or retries."""
    if type(connection).__module__ != "ansible.plugins.connection.ssh" or not hasattr(connection, "_build_command"):
        return ()
    option = connection.get_option
    if option("password") or option("pkcs11_provider") or option("reconnection_retries"):
        return ()
    connection.host = option("host")
    program, *arguments = connection._build_command(option("ssh_executable"), "ssh", connection.host, command)
    return [program, *map(str.encode, SAY_WHY), *arguments]


def _within(seconds: float, work: Callable[[], Any]) -> Any:
    """A blocked thread cannot be cancelled, so when the time is up its children are ended and it is left behind."""
    results: list[Any] = []

    def attempt() -> None:
        try:
            results.append(work())
        except Exception as error:
            results.append(error)

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(seconds)
    if not results:
        with contextlib.suppress(OSError), open(f"/proc/self/task/{thread.native_id}/children") as children:
            for pid in children.read().split():
                os.kill(int(pid), signal.SIGKILL)
        raise TimeoutError
    if isinstance(results[0], Exception):
        raise results[0]
    return results[0]
