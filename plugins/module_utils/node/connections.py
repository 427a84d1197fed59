# SPDX-License-Identifier: GPL-3.0-or-later
"""The sockets that processes hold: who has an ssh connection open, and who is connected to whom."""

from __future__ import annotations

import contextlib
import os
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..decide import codec
from ..decide.snapshot import Connection
from . import proc

_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_DUMP_REQUEST = 0x301
_SHOW_PEER = 4
_PEER_ATTRIBUTE = 2
_HEADER = struct.Struct("=IHHII")
_UNIX_MESSAGE = struct.Struct("=BBBBIII")


def sockets_of(pid: int) -> list[str]:
    """The names of a process's open sockets. Empty if it has gone, or is not ours to read."""
    try:
        return [name for name in proc.open_files(f"{proc.ROOT}/{pid}") if name.startswith("socket:")]
    except OSError:
        return []


def to_sshd(sockets: Mapping[str, proc.Socket]) -> dict[str, proc.Socket]:
    """The connections to an ssh server: on the usual port, or on the one by which we came."""
    ports = {"22", os.environ.get("SSH_CONNECTION", "").rpartition(" ")[2]}
    return {name: each for name, each in sockets.items() if each.established and str(each.remote_port) in ports}


def answer(pids: Sequence[int]) -> dict[str, Any]:
    """The handler's `connections` operation."""
    held = {pid: sockets_of(pid) for pid in pids}
    by_socket: dict[str, list[Connection]] = {}
    if any(held.values()):
        for name, connection in (*_tcp(), *_unix()):
            by_socket.setdefault(name, []).append(connection)
    found = [
        each._replace(pid=pid) for pid, names in held.items() for name in names for each in by_socket.get(name, ())
    ]
    return codec.encode(found)


def _tcp() -> Iterator[tuple[str, Connection]]:
    """Each connection under its own socket. An accepted one is also under the socket that listens for it."""
    sockets = proc.tcp_sockets()
    listeners: dict[int, list[str]] = {}
    for name, socket in sockets.items():
        if socket.listening:
            listeners.setdefault(socket.port, []).append(name)
    for name, socket in sockets.items():
        if socket.established:
            ends = f"{socket.local} {socket.port}", f"{socket.remote} {socket.remote_port}"
            for holder in (name, *listeners.get(socket.port, ())):
                yield holder, Connection(0, *ends, accepted=socket.port in listeners)


def _unix() -> Iterator[tuple[str, Connection]]:
    """The same for Unix sockets. One that was accepted has the path of the socket that listens."""
    sockets, peers = proc.unix_sockets(), _unix_peers()
    listeners = {socket.path: inode for inode, socket in sockets.items() if socket.listening}
    for inode, socket in sockets.items():
        if socket.connected and peers.get(inode) != 0:  # 0: the other end has been closed
            connection = Connection(0, f"unix {inode}", f"unix {peers.get(inode, '?')}", socket.path in listeners)
            yield f"socket:[{inode}]", connection
            if connection.accepted:
                yield f"socket:[{listeners[socket.path]}]", connection


def _unix_peers() -> dict[int, int]:
    """Each Unix socket's other end. A kernel without unix_diag names none, and every client is then a stranger."""
    import socket

    peers: dict[int, int] = {}
    request = struct.pack("=BBHIIIII", socket.AF_UNIX, 0, 0, 0xFFFFFFFF, 0, _SHOW_PEER, 0, 0)
    with contextlib.suppress(OSError), socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(_HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _DUMP_REQUEST, 0, 0) + request)
        for message in _messages(iter(lambda: kernel.recv(1 << 16), b"")):
            inode = _UNIX_MESSAGE.unpack_from(message)[4]
            _, kind, peer = struct.unpack_from("=HHI", message, _UNIX_MESSAGE.size)
            if kind == _PEER_ATTRIBUTE:  # it comes first, since nothing else was asked for
                peers[inode] = peer
    return peers


def _messages(packets: Iterable[bytes]) -> Iterator[bytes]:
    """The body of each netlink message, up to the one that ends the dump."""
    for packet in packets:
        offset = 0
        while offset < len(packet):
            length, kind, *_ = _HEADER.unpack_from(packet, offset)
            if kind != _SOCK_DIAG_BY_FAMILY:
                return
            yield packet[offset + _HEADER.size : offset + length].ljust(_UNIX_MESSAGE.size + 8, b"\0")
            offset += (length + 3) & ~3
