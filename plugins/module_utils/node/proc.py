# SPDX-License-Identifier: GPL-3.0-or-later
"""The files of /proc, one reader each. None of them decides anything."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import NamedTuple

ROOT = "/proc"
TICKS = os.sysconf("SC_CLK_TCK")
PAGE = os.sysconf("SC_PAGE_SIZE")

_KERNEL_THREAD = 0x00200000
_EXITING = 0x00000004
_FORKED_ONLY = 0x00000040
_NS_GET_OWNER_UID = 0xB704
_LISTENING = "0A"
_ESTABLISHED = "01"
_CONNECTED = "03"
_ACCEPTS_CONNECTIONS = "00010000"

# The parent, the effective uid, the name, the rest of `stat` unread, and whether it may be setuid.
Glance = tuple[int, int, bytes, bytes, bool]


class Stat(NamedTuple):
    pid: int
    ppid: int
    sid: int
    euid: int
    start: int  # ticks after boot; with the pid, a process's identity
    state: str
    name: str
    terminal: bool
    cpu: int  # ticks
    pages: int
    forked: bool  # it has run no program of its own since
    headless: bool  # the main thread has exited and others run on, which /proc shows as a zombie
    group: int = 0  # its process group


class Socket(NamedTuple):
    local: str
    port: int
    remote: str
    remote_port: int
    listening: bool
    uid: int
    established: bool = True


class UnixSocket(NamedTuple):
    path: str
    listening: bool
    connected: bool


def read(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        data = os.read(descriptor, 4096)
        if len(data) < 2048:  # /proc ends a short read only at a line that would not fit in the page
            return data
        return data + b"".join(iter(lambda: os.read(descriptor, 1 << 16), b""))
    finally:
        os.close(descriptor)


def pids() -> list[int]:
    return [int(name) for name in os.listdir(ROOT) if name.isdigit()]


def glance(pid: int) -> Glance | None:
    """What is cheap enough to read for every process. None for a kernel thread.

    Raises OSError if the process is gone. It never blocks on the process.
    """
    descriptor = os.open(f"{ROOT}/{pid}/stat", os.O_RDONLY)
    try:
        head, _, tail = os.read(descriptor, 1024).rpartition(b") ")
        field = tail.split(None, 7)
        if not field:
            raise ProcessLookupError(pid)
        if int(field[6]) & _KERNEL_THREAD:
            return None
        # The files of a process that hides its memory, as a setuid one does, are root's. Its directory is not.
        files_owner = os.fstat(descriptor).st_uid
        euid = files_owner or os.stat(f"{ROOT}/{pid}").st_uid
    finally:
        os.close(descriptor)
    return int(field[1]), euid, head.partition(b"(")[2], tail, files_owner == 0


def parse(pid: int, glanced: Glance) -> Stat:
    ppid, euid, name, tail, _ = glanced
    field = tail.split(None, 22)
    headless = field[0] == b"Z" and int(field[17]) > 1
    return Stat(
        pid,
        ppid,
        int(field[3]),
        euid,
        int(field[19]),
        "S" if headless else field[0].decode(),
        name.decode(errors="replace"),
        field[4] != b"0",
        int(field[11]) + int(field[12]),
        int(field[21]),
        bool(int(field[6]) & _FORKED_ONLY),
        headless,
        int(field[2]),
    )


def stat(pid: int) -> Stat | None:
    """None for a kernel thread. Raises OSError if the process is gone."""
    glanced = glance(pid)
    return glanced and parse(pid, glanced)


def start_time(pid: int) -> int | None:
    """None unless the process is alive."""
    try:
        found = stat(pid)
    except OSError:
        return None
    return found.start if found and found.state not in "ZX" else None


def is_stuck(pid: int) -> bool:
    """Whether a process is in state D although it is exiting or has been sent KILL."""
    try:
        field = read(f"{ROOT}/{pid}/stat").rpartition(b") ")[2].split()
    except OSError:
        return False
    has_kill_pending = int(field[28]) & (1 << 8)
    return field[0] == b"D" and bool(has_kill_pending or int(field[6]) & _EXITING)


def wait_channel(pid: int) -> str:
    """The kernel function in which a process sleeps. Empty if the kernel does not say."""
    try:
        return read(f"{ROOT}/{pid}/wchan").decode().strip("0")
    except OSError:
        return ""


def memory_directory(process: Stat) -> str:
    """Where the files that show a process's memory are: environ, cmdline and maps."""
    directory = f"{ROOT}/{process.pid}"
    if process.headless:
        return f"{directory}/task/{max(os.listdir(f'{directory}/task'), key=lambda tid: tid != str(process.pid))}"
    return directory


def credentials(directory: str) -> tuple[int, tuple[int, ...]]:
    """The real uid; and the real gid, followed by the extra groups."""
    rest = read(directory + "/status").partition(b"\nUid:")[2]
    uids, gids, _, groups, _ = rest.split(b"\n", 4)
    return int(uids.split()[0]), (int(gids.split()[1]), *map(int, groups.split()[1:]))


def is_thread(pid: int) -> bool:
    """/proc lists only processes, but answers for a thread's id too, and a signal to that reaches its process."""
    return f"\nTgid:\t{pid}\n".encode() not in read(f"{ROOT}/{pid}/status")


def open_files(directory: str) -> Iterator[str]:
    for name in os.listdir(directory + "/fd"):
        try:
            yield os.readlink(f"{directory}/fd/{name}")
        except OSError:
            continue


def newest_pid() -> int:
    return int(read(f"{ROOT}/loadavg").split()[-1])


def uptime() -> float:
    return float(read(f"{ROOT}/uptime").split()[0])


def boot_id() -> str:
    return read(f"{ROOT}/sys/kernel/random/boot_id").decode().strip()


def tcp_sockets() -> dict[str, Socket]:
    """By the name that an open file has: socket:[INODE]."""
    sockets = {}
    for table in ("tcp", "tcp6"):
        for field in _rows(table):
            state = field[3]
            if state in (_LISTENING, _ESTABLISHED) or field[9] != "0":  # a busy host has many that nobody holds
                ends = (*_address(field[1]), *_address(field[2]))
                sockets[f"socket:[{field[9]}]"] = Socket(
                    *ends, state == _LISTENING, int(field[7]), state == _ESTABLISHED
                )
    return sockets


def unix_sockets() -> dict[int, UnixSocket]:
    """By inode. A path with a newline in it makes rows that are not a socket's."""
    return {
        int(field[6]): UnixSocket(" ".join(field[7:]), field[3] == _ACCEPTS_CONNECTIONS, field[5] == _CONNECTED)
        for field in _rows("unix")
        if len(field) > 6 and field[6].isdecimal()
    }


def namespace_owner(pid: int) -> int | None:
    """Who made the user namespace that a process is in. None if that is our own, or cannot be told."""
    try:
        if os.readlink(f"{ROOT}/{pid}/ns/user") == os.readlink(f"{ROOT}/self/ns/user"):
            return None
        import fcntl

        with open(f"{ROOT}/{pid}/ns/user", "rb") as namespace:
            return int.from_bytes(fcntl.ioctl(namespace, _NS_GET_OWNER_UID, bytes(4)), sys.byteorder)
    except OSError:
        return None


def addresses() -> list[str]:
    """This host's own."""
    lines = _rows("fib_trie")
    found = {above[-1] for above, line in zip(lines, lines[1:]) if line == ["/32", "host", "LOCAL"]}
    with contextlib.suppress(FileNotFoundError), open(f"{ROOT}/net/if_inet6") as file:
        found.update(line.split()[0] for line in file)  # as 32 hexadecimal digits
    return sorted(found)


def _rows(table: str) -> list[list[str]]:
    try:
        with open(f"{ROOT}/net/{table}", errors="replace") as file:
            return [line.split() for line in file][1:]
    except FileNotFoundError:  # a kernel without IPv6
        return []


def _address(text: str) -> tuple[str, int]:
    digits, _, port = text.partition(":")
    packed = b"".join(int(digits[i : i + 8], 16).to_bytes(4, sys.byteorder) for i in range(0, len(digits), 8))
    packed = packed.removeprefix(bytes(10) + b"\xff\xff")
    if len(packed) == 4:
        return ".".join(map(str, packed)), int(port, 16)
    import socket

    return socket.inet_ntop(socket.AF_INET6, packed), int(port, 16)
