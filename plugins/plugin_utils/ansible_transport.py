# SPDX-License-Identifier: GPL-3.0-or-later
"""Call hosts through Ansible's own connection and become plugins, so that all of a site's settings apply."""

from __future__ import annotations

import contextlib
import os
import pwd
import shlex
import signal
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, cast

from ansible import constants
from ansible.errors import AnsibleError
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.playbook.play_context import PlayContext
from ansible.plugins.loader import become_loader, connection_loader

from ..module_utils.errors import SetupError, UnreachableError, UsageError
from ..module_utils.hosts.transports import failures, wire
from ..module_utils.hosts.transports.base import InProcess, Request
from ..module_utils.hosts.transports.openssh import SAY_WHY, Client
from ..module_utils.hosts.transports.sessions import Session, SessionTransport, is_this_host
from ..module_utils.node import settings
from . import ansible_internals, becoming
from .host_variables import CONTROLLER
from .inventory import Inventory

_PASSWORDS = {
    "conn_pass": ("password", ("ansible_password", "ansible_ssh_pass", "ansible_ssh_password")),
    "become_pass": ("become_pass", ("ansible_become_password", "ansible_become_pass")),
}
# Mitogen's connections run Ansible's modules and cannot feed a command its input. Under its strategies it answers to
# the plain names too, and only the full ones get Ansible's own.
_BUILT_IN = {
    **dict.fromkeys(("ssh", "smart", "mitogen_ssh"), "ansible.builtin.ssh"),
    **dict.fromkeys(("local", "mitogen_local"), "ansible.builtin.local"),
}
_RETRY_PAUSE = 1


class _Route(NamedTuple):
    connection: Any
    command: str  # what starts a handler there, as the user whom we become if we do
    becomes: bool
    ssh: Sequence[bytes]  # the program and options of an ssh that we can run ourselves and keep open; or empty


class AnsibleTransport(SessionTransport):
    """Each host is reached with the settings of its own entry in the inventory."""

    def __init__(self, task: Any, templar: Any, play_context: Any, inventory: Inventory, task_vars: Any) -> None:
        super().__init__()
        self._task, self._templar, self._inventory = task, templar, inventory
        self._routes: dict[str, _Route | None] = {}
        self._answered: set[str] = set()
        self._preparing = threading.RLock()
        self.site_python: str = settings.load()["python"]  # the head's setting takes its place once we have that
        # Passwords given with -k and -K. The task's host may have put its own in their place, which stay its own.
        passwords = {
            key: getattr(play_context, field)
            for key, (field, variables) in _PASSWORDS.items()
            if not any(name in task_vars for name in variables)
        }
        self._context = PlayContext(task.get_play(), passwords)
        self._keywords = {
            **task.dump_attrs(),
            "timeout": play_context.timeout,
            "password": passwords.get("conn_pass") or None,
            "become_pass": passwords.get("become_pass") or None,
        }
        del self._keywords["retries"]  # the task's, which a connection would take for its own

    # Working out how to reach a host

    def prepare(self, host: str) -> None:
        if host not in self._routes:
            self._add_route(host)

    def _add_route(self, host: str, address: str = "") -> None:
        with self._preparing:
            name = self._inventory.entry(host)
            try:
                self._routes[host] = self._route(name, self._inventory.variables.effective(name, address))
            except (AnsibleError, UsageError, TypeError) as error:
                raise SetupError(host, f"its connection settings are wrong: {error}") from None

    def _route(self, name: str, variables: Mapping[str, Any]) -> _Route | None:
        """None for the controller itself, when there is no other user to become."""
        connection = self._connection(name, variables)
        become = self._become_plugin(connection, variables)
        if connection.transport == "local" and not become:
            return None
        command = wire.command(self._python(variables))
        if become:
            connection.set_become_plugin(become)
            command = become.build_become_command(command, ansible_internals.shell_of(connection))
        return _Route(connection, command, bool(become), _own_ssh(connection))

    def _connection(self, name: str, variables: Mapping[str, Any]) -> Any:
        kind = variables.get("ansible_connection") or self._connection_keyword(name)
        context = self._context.copy()
        context.remote_addr = name
        connection = connection_loader.get(_BUILT_IN.get(kind, kind), context, new_stdin=None)
        if connection is None:
            raise AnsibleError(f"there is no connection plugin {kind!r}")
        self._configure(connection, "connection", variables, inventory_hostname=name, ansible_host=name)
        self._configure(ansible_internals.shell_of(connection), "shell", variables)
        if connection.transport == "local" and not self._may_be_here(name):
            # We would survey this machine, and call that host clean.
            raise AnsibleError("its connection is local, but it is not this machine")
        return connection

    def _connection_keyword(self, name: str) -> str:
        if name == CONTROLLER or (is_this_host(name) and not self._inventory.has(name)):
            return "local"
        kind: str = self._templar.template(ansible_internals.written_connection(self._task))
        # A play on the controller often says `connection: local`, and does not mean the nodes by it.
        return "ssh" if kind.rpartition(".")[2] == "local" and not self._may_be_here(name) else kind

    def _may_be_here(self, name: str) -> bool:
        """The inventory may know the head by any name."""
        return is_this_host(name) or name in (CONTROLLER, self._inventory.entry(self._inventory.head))

    def _become_plugin(self, connection: Any, variables: Mapping[str, Any]) -> Any:
        """None if we are to stay who we are."""
        wanted = variables.get("ansible_become")
        if not boolean(self._task.become or False if wanted is None else wanted):
            return None
        method = variables.get("ansible_become_method") or self._task.become_method
        plugin = become_loader.get(method)
        if plugin is None:
            raise AnsibleError(f"there is no become method {method!r}")
        self._configure(plugin, "become", variables)
        is_local = connection.transport == "local"
        user = pwd.getpwuid(os.geteuid()).pw_name if is_local else connection.get_option("remote_user")
        return plugin if constants.BECOME_ALLOW_SAME_USER or user != plugin.get_option("become_user") else None

    def _configure(self, plugin: Any, kind: str, variables: Mapping[str, Any], **defaults: str) -> None:
        names = constants.config.get_plugin_vars(kind, ansible_internals.load_name(plugin))
        values = {name: value for name in names if (value := variables.get(name)) is not None}
        plugin.set_options(task_keys=self._keywords, var_options={**defaults, **values})

    def _python(self, variables: Mapping[str, Any]) -> str:
        """The host's variable, then Ansible's configuration, then the site's setting."""
        python = variables.get("ansible_python_interpreter") or constants.config.get_config_value("INTERPRETER_PYTHON")
        return self.site_python if python.startswith("auto") else str(python)

    # Calling it

    def open(self, host: str, end: float) -> Session:
        route = cast("_Route", self._routes[host])  # the controller has none, and no session either
        address = route.connection.get_option("host")
        if route.becomes:
            return becoming.start(host, route.ssh, address, route.command, route.connection.become, end)
        return Client(host, [*route.ssh, "-T", address, route.command])  # a terminal would mangle the program

    def call(self, host: str, request: Request, deadline: float) -> Any:
        self.prepare(host)
        try:
            return self._call(host, request, deadline)
        except failures.UnknownNameError:
            # A host of another AWX slice has no entry here, and its name may be known only inside the cluster.
            head = self._inventory.head
            if host == head or self._inventory.entries(host):
                raise
            found = self.call(head, {"operation": "addresses", "names": [host]}, deadline)[host]
            if not found:
                raise
        self._add_route(host, found[0])
        return self._call(host, request, deadline)

    def _call(self, host: str, request: Request, deadline: float) -> Any:
        route = self._routes[host]
        if route is None:
            return InProcess().call(host, request, deadline)
        if not route.ssh:
            return self._call_through_plugin(host, route, request, deadline)
        # Only a first call is tried again. It just reads, and a later one may have been carried out.
        retries = 0 if host in self._answered else route.connection.get_option("reconnection_retries")
        reply = _with_retries(lambda left: self.converse(host, request, left), deadline, retries)
        self._answered.add(host)
        return reply

    def _call_through_plugin(self, host: str, route: _Route, request: Request, deadline: float) -> Any:
        connection = route.connection
        command = f"/bin/sh -c {shlex.quote(route.command)}" if route.becomes else route.command
        data = self.program(with_source=True) + wire.encode(request)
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


def _own_ssh(connection: Any) -> Sequence[bytes]:
    """What the built-in ssh plugin would run, unless it has prompts of ssh's own to answer."""
    if type(connection).__module__ != "ansible.plugins.connection.ssh":
        return ()
    if connection.get_option("password") or connection.get_option("pkcs11_provider"):
        return ()
    program, *options = ansible_internals.ssh_command(connection)
    # Ansible's default asks for compression. Most of what passes is our program, which is compressed already.
    return [program, *map(str.encode, SAY_WHY), *(option for option in options if option != b"-C")]


def _with_retries(attempt: Callable[[float], Any], deadline: float, retries: int) -> Any:
    """As the ssh plugin's `retries` asks, but all within the one deadline."""
    end = time.monotonic() + deadline
    for _ in range(retries):
        try:
            return attempt(deadline)
        except UnreachableError:
            deadline = round(end - time.monotonic() - _RETRY_PAUSE, 1)
            if deadline < _RETRY_PAUSE:
                raise
            time.sleep(_RETRY_PAUSE)
    return attempt(deadline)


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
