# SPDX-License-Identifier: GPL-3.0-or-later
"""Links: text that joins processes, across hosts too. Each starts with a uid, so none ever joins two users."""

from __future__ import annotations

import re

from .mpi.base import Launch

_LOOPBACK = re.compile(r"localhost[\w.]*|127\.[\d.]+|\[?::1\]?")


def _is_loopback(hosts: str) -> bool:
    """These mean another thing on every host, so a link that uses them says which host it was seen on."""
    return all(map(_LOOPBACK.fullmatch, hosts.split(",")))


def for_connection(uid: int, connection: str, hostname: str) -> str:
    """`connection` is as in SSH_CONNECTION: the client's address and port, then the server's."""
    connection = re.sub(r"%\S+", "", connection)
    return f"{uid} ssh {connection}" + (f" {hostname}" if _is_loopback(connection.partition(" ")[0]) else "")


def for_launch(uid: int, launch: Launch, hostname: str) -> str:
    hosts = hostname if _is_loopback(launch.hosts) else launch.hosts
    fields = (launch.mpi, hosts, launch.port, launch.serial, "lasting" * launch.lasting)
    return f"{uid} mpi " + "|".join(field.replace("|", "_") for field in fields)


def owner(link: str) -> int:
    return int(link.partition(" ")[0])


def is_connection(link: str) -> bool:
    return link.split(" ", 2)[1] == "ssh"


def server(connection: str) -> str:
    """The address at the far end of a client's connection."""
    return connection.split(" ")[4]


def parse_launch(link: str) -> Launch | None:
    """None for an ssh connection."""
    if is_connection(link):
        return None
    mpi, hosts, port, serial, lasting = link.split(" ", 2)[2].split("|")
    return Launch(mpi, hosts, port, serial, bool(lasting))
