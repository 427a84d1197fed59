# SPDX-License-Identifier: GPL-3.0-or-later
"""SSH in process, for a controller without an OpenSSH client: ssh_config, the agent, and only known host keys."""

from __future__ import annotations

import contextlib
import fnmatch
import glob
import logging
import os
import re
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import paramiko
from paramiko.hostkeys import HostKeyEntry, InvalidHostKey

from ..module_utils.errors import UsageError
from ..module_utils.hosts.transports import failures, wire
from ..module_utils.hosts.transports.sessions import Session, SessionTransport, time_left

_KNOWN_HOSTS = {
    "userknownhostsfile": "~/.ssh/known_hosts ~/.ssh/known_hosts2",
    "globalknownhostsfile": "/etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2",
}
_MOST_JUMPS = 8


class Paramiko(SessionTransport):
    def __init__(self, python: str) -> None:
        super().__init__()
        self.python = python
        logging.getLogger("paramiko").addHandler(logging.NullHandler())  # or it prints a traceback for each dead host
        files = Path("~/.ssh/config").expanduser(), Path("/etc/ssh/ssh_config")
        try:
            self._config = paramiko.SSHConfig.from_text("\nHost *\n".join(_with_includes(f, f.parent) for f in files))
        except (paramiko.SSHException, OSError, RecursionError) as error:
            raise UsageError(f"paramiko cannot read your ssh_config ({error}); use --transport openssh") from None

    def open(self, host: str, end: float) -> Session:
        with contextlib.ExitStack() as opened:
            try:
                transport = self._connect(host, opened, end, _MOST_JUMPS)
                channel = transport.open_session(timeout=time_left(end))
                channel.settimeout(time_left(end))
                channel.exec_command(wire.command(self.python))
            except (paramiko.SSHException, OSError, EOFError, ValueError) as error:
                time_left(end)
                raise failures.classify(host, None, f"ssh failed: {error}" if str(error) else "") from None
            return _Channel(channel, opened.pop_all())

    def _connect(self, target: str, opened: contextlib.ExitStack, end: float, jumps: int) -> paramiko.Transport:
        """`target` is [USER@]HOST[:PORT], after any hosts to jump through, with commas between."""
        *before, last = target.split(",")
        user, _, address = last.rpartition("@")
        alias, given_port = _host_and_port(address)
        settings = self._config.lookup(alias)
        name, port = settings["hostname"], int(given_port or settings.get("port", "22"))
        through = ",".join(before) or settings.get("proxyjump", "none")
        sock: Any
        if through != "none":
            if not jumps:
                raise paramiko.SSHException("ProxyJump leads round in a circle")
            jump = self._connect(through, opened, end, jumps - 1)
            sock = jump.open_channel("direct-tcpip", (name, port), ("127.0.0.1", 0), timeout=time_left(end))
        elif settings.get("proxycommand"):
            sock = paramiko.ProxyCommand(settings["proxycommand"])
        else:
            sock = socket.create_connection((name, port), time_left(end))
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        opened.callback(sock.close)

        client = opened.enter_context(paramiko.SSHClient())  # it rejects a key that it was not given
        listed_as = name if port == 22 else f"[{name}]:{port}"
        files = [path for option, usual in _KNOWN_HOSTS.items() for path in settings.get(option, usual).split()]
        for key in _known_keys(settings.get("hostkeyalias", listed_as), files):
            client.get_host_keys().add(listed_as, key.get_name(), key)
        identities: Any = [path for path in settings.get("identityfile", ()) if os.path.exists(path)]
        left = time_left(end)
        timeouts: Any = dict.fromkeys(("timeout", "banner_timeout", "auth_timeout"), left)
        try:
            client.connect(name, port, user or settings.get("user"), key_filename=identities, sock=sock, **timeouts)
        except paramiko.SSHException:
            # PAM's reason for a refusal comes as a banner, which paramiko forgets once it is hung up on.
            banner = getattr(getattr(client.get_transport(), "auth_handler", None), "banner", None) or b""
            if denial := failures.NO_JOB.search(banner.decode(errors="replace")):
                raise paramiko.AuthenticationException(denial[0]) from None
            raise
        transport = client.get_transport()
        if transport is None:
            raise EOFError
        return transport


class _Channel:
    def __init__(self, channel: paramiko.Channel, connections: contextlib.ExitStack) -> None:
        self._channel = channel
        self.hang_up = self.close = connections.close

    def is_open(self) -> bool:
        return not self._channel.closed and not self._channel.exit_status_ready()

    def send(self, data: bytes, end: float) -> None:
        self._channel.settimeout(time_left(end))
        with contextlib.suppress(OSError):  # `receive` will find that it has ended or that time is up
            self._channel.sendall(data)

    def receive(self, end: float) -> bytes:
        self._channel.settimeout(time_left(end))
        return self._channel.recv(1 << 18)

    def ending(self, end: float) -> tuple[int | None, bytes]:
        self._channel.status_event.wait(time_left(end))
        status = self._channel.exit_status
        stderr = self._channel.recv_stderr(1 << 16) if self._channel.recv_stderr_ready() else b""
        return status if status >= 0 else None, stderr


def _host_and_port(address: str) -> tuple[str, str]:
    """An IPv6 address has a port only if it is in brackets."""
    if bracketed := re.fullmatch(r"\[(.*)\](?::(.*))?", address):
        return bracketed[1], bracketed[2] or ""
    host, _, port = address.partition(":")
    return (address, "") if ":" in port else (host, port)


def _with_includes(file: Path, base: Path) -> str:
    """paramiko ignores Include, which distributions' own files begin with."""

    def included(line: re.Match[str]) -> str:
        paths = [path for word in line[1].split() for path in sorted(glob.glob(str(base / os.path.expanduser(word))))]
        return "\n".join(_with_includes(Path(path), base) for path in paths)

    text = file.read_text(errors="replace") if file.exists() else ""
    return re.sub(r"(?im)^[ \t]*Include[ \t=]+(.*)$", included, text)


def _known_keys(name: str, files: list[str]) -> list[paramiko.PKey]:
    """paramiko's own reader knows neither patterns nor revocation."""
    entries = [entry for file in files for entry in _entries(name, Path(file).expanduser())]
    revoked = [key for marker, key in entries if marker == "@revoked"]
    return [key for marker, key in entries if not marker and key not in revoked]


def _entries(name: str, file: Path) -> Iterator[tuple[str, paramiko.PKey]]:
    for line in file.read_text(errors="replace").splitlines() if file.exists() else ():
        fields = line.split()
        marker = fields.pop(0) if line.startswith("@") else ""
        if len(fields) >= 3 and not line.startswith("#") and _matches(name, fields[0].split(",")):
            with contextlib.suppress(InvalidHostKey, paramiko.SSHException):
                entry = HostKeyEntry.from_line(" ".join(fields[:3]))
                yield from [(marker, entry.key)] if entry and entry.key else []


def _matches(name: str, patterns: list[str]) -> bool:
    def fits(pattern: str) -> bool:
        if pattern.startswith("|1|"):
            return paramiko.HostKeys.hash_host(name, pattern) == pattern
        return fnmatch.fnmatchcase(name.lower(), pattern.lower().replace("[", "[[]"))

    return any(map(fits, patterns)) and not any(fits(pattern[1:]) for pattern in patterns if pattern.startswith("!"))
