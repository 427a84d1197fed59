# SPDX-License-Identifier: GPL-3.0-or-later
"""An ssh session that goes through sudo, or another of Ansible's become methods, and stays open between calls."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from typing import Any

from ..module_utils.errors import SetupError
from ..module_utils.hosts.transports import failures
from ..module_utils.hosts.transports.openssh import Client

# A terminal must pass our program's bytes unchanged. Its hang-up must not stop a handler between TERM and KILL.
_RAW_TERMINAL = "trap '' HUP; stty raw -echo -iexten; "
_KEPT_OF_OUTPUT = 4096


class NeedsTerminalError(SetupError):
    """sudo has `requiretty`."""


def start(host: str, ssh: Sequence[bytes], address: str, command: str, become: Any, end: float) -> Client:
    """Run the become plugin's `command` through `ssh`, and return once it has become the other user."""
    try:
        return _Session(host, [*ssh, "-T", address, _in_shell(command)]).become(become, end)
    except NeedsTerminalError:
        # With a terminal, ssh would take a ~ at the start of a line for a command to itself.
        options = ["-tt", "-e", "none"]
        return _Session(host, [*ssh, *options, address, _in_shell(_RAW_TERMINAL + command)]).become(become, end)


def _in_shell(command: str) -> str:
    """Prompts go to standard error, and we must see them in order with the rest."""
    return f"/bin/sh -c {shlex.quote(f'exec 2>&1; {command}')}"


class _Session(Client):
    def __init__(self, host: str, argv: Sequence[str | bytes]) -> None:
        super().__init__(host, argv)
        self._host = host
        self._said = b""  # since we last sent anything

    def become(self, plugin: Any, end: float) -> _Session:
        """Nothing but a password is sent before the plugin's sign of success: sudo would take it for one."""
        try:
            self._wait_for_success(plugin, end)
        except TimeoutError:
            self.close()
            if self._said.strip():  # the host is alive, and probably prompts for something
                raise SetupError(self._host, f"{plugin.name} got no further than {self._last_line()!r}") from None
            raise
        except BaseException:
            self.close()
            raise
        return self

    def _wait_for_success(self, plugin: Any, end: float) -> None:
        password, gave_it = plugin.get_option("become_pass"), False
        while not plugin.check_success(self._said):
            if plugin.expect_prompt() and plugin.check_password_prompt(self._said):
                if gave_it or not password:
                    raise SetupError(self._host, f"the {plugin.name} password is {'wrong' if gave_it else 'missing'}")
                self.send(f"{password}\n".encode(errors="surrogateescape"), end)
                gave_it = True
            elif not self.receive(end):
                raise self._failure(end)

    def _failure(self, end: float) -> Exception:
        status, words = self.ending(end)
        if status != failures.SSH_FAILED and re.search("tty|terminal", self._last_line(), re.IGNORECASE):
            return NeedsTerminalError(self._host, self._last_line())
        return failures.classify(self._host, status, words.decode(errors="replace"))

    def _last_line(self) -> str:
        return self._said.decode(errors="replace").strip().rpartition("\n")[2]

    def send(self, data: bytes, end: float) -> None:
        self._said = b""
        super().send(data, end)

    def receive(self, end: float) -> bytes:
        chunk = super().receive(end)
        self._said = (self._said + chunk)[-_KEPT_OF_OUTPUT:]
        return chunk

    def ending(self, end: float) -> tuple[int | None, bytes]:
        """The host's complaints come with its output. Only those of ssh itself are on standard error."""
        status, stderr = super().ending(end)
        return status, stderr if status == failures.SSH_FAILED else self._said or stderr
