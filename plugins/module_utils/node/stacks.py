# SPDX-License-Identifier: GPL-3.0-or-later
"""Ask this host's ranks where they are, with eu-stack or gdb, or else from the kernel's wait channel."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from . import proc

SECONDS_FOR_A_RANK = 10
_AT_ONCE = 16
_DEPTH = 256
_GDB = (
    *("--nx", "--batch"),  # no init file of anyone's
    # Else gdb would run the scripts that a program or its libraries bring along, and their libthread_db.
    *("-iex", "set auto-load off", "-iex", "set may-call-functions off", "-iex", "set width 0"),
    *("-iex", "set print frame-arguments none", "-ex", f"backtrace {_DEPTH}", "-p"),
)
_EU_STACK = ("-1", "-s", "-n", str(_DEPTH), "-p")
# Each has a group for the function, and one for its file and line.
_EU_STACK_FRAME = re.compile(r"^#\d+ +0x[0-9a-f]+ ?(.*)(?:\n +(.*?:\d+)(?::\d+)?$)?", re.MULTILINE)
_GDB_FRAME = re.compile(r"^#\d+ +(?:0x[0-9a-f]+ in )?(.+?) \([^()]*\)(?: at (.*:\d+)| from .*)?$", re.MULTILINE)


class Stack(NamedTuple):
    tool: str  # eu-stack, gdb or wchan
    frames: Sequence[Sequence[str]]  # the innermost first; each is a function and its file:line, which may be empty
    problem: str = ""  # why the tool is no debugger


def answer(processes: Sequence[Sequence[int]], seconds: float) -> list[Stack]:
    """The stack of the main thread of each (pid, start). It takes about `seconds` at most."""
    end = time.monotonic() + seconds
    # Root must not find a user's program: a PATH that has passed through sudo may still name her directories.
    path = os.defpath if os.geteuid() == 0 else None
    debugger = shutil.which("eu-stack", path=path) or shutil.which("gdb", path=path)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _AT_ONCE)) as pool:
        return list(pool.map(lambda process: _stack(process[0], process[1], debugger, end), processes))


def _stack(pid: int, start: int, debugger: str | None, end: float) -> Stack:
    try:
        stat = proc.stat(pid)
        if not stat or stat.start != start or stat.state == "Z":
            raise ProcessLookupError(pid)
        seconds = min(SECONDS_FOR_A_RANK, end - time.monotonic())
        if not debugger:
            return _wait_channel(stat, "neither eu-stack nor gdb is installed")
        if stat.state == "D":
            return _wait_channel(stat, "a debugger cannot attach to a process in state D")
        if seconds < 1:
            return _wait_channel(stat, "there was no time left to ask")
        return _trace(stat, debugger, seconds)
    except (FileNotFoundError, ProcessLookupError):
        return Stack("wchan", [], "the process has ended")
    except OSError as error:
        return Stack("wchan", [], f"the process cannot be read: {error.strerror}")


def _wait_channel(stat: proc.Stat, problem: str) -> Stack:
    channel = proc.read(f"{proc.ROOT}/{stat.pid}/wchan").decode(errors="replace").strip()
    if channel in ("", "0"):
        channel = "running" if stat.state == "R" else f"state {stat.state}"
    return Stack("wchan", [(channel, "")], problem)


def _trace(stat: proc.Stat, debugger: str, seconds: float) -> Stack:
    tool = os.path.basename(debugger)
    options, frame = (_GDB, _GDB_FRAME) if tool == "gdb" else (_EU_STACK, _EU_STACK_FRAME)
    # timeout keeps the deadline even if we are killed.
    argv = ["timeout", "--signal=KILL", f"{seconds:.1f}", debugger, *options, str(stat.pid)]
    with _continuing_at_last_close(stat) as held:
        output, complaint = _run(argv, _credentials(stat), held.fileno(), seconds)
        if complaint is not None and not _is_stopped(stat.pid):
            _disarm(held)
    if frames := frame.findall(output):
        return Stack(tool, [(function[:500], source[:500]) for function, source in frames])
    if complaint is None:
        return _wait_channel(stat, f"{tool} did not finish")
    words = " ".join(complaint.splitlines()[:2])
    return _wait_channel(stat, f"{tool} said: {words[:200] or 'nothing'}")


def _run(argv: list[str], credentials: dict[str, Any], keep: int, seconds: float) -> tuple[str, str | None]:
    """What the debugger printed, and its complaints; None for those if it was killed."""
    child = subprocess.Popen(
        argv,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={"PATH": os.defpath, "LC_ALL": "C", "HOME": "/nonexistent"},  # and so no debuginfod server is asked
        cwd="/",
        start_new_session=True,
        pass_fds=[keep],
        **credentials,
    )
    try:
        output, complaint = child.communicate(timeout=seconds + 1)
    except subprocess.TimeoutExpired:
        os.killpg(child.pid, signal.SIGKILL)  # we have not waited, so the group's id is still ours
        return "", None
    if not 0 <= child.returncode < 128:
        return "", None
    return output.decode(errors="replace"), complaint.decode(errors="replace")


def _credentials(stat: proc.Stat) -> dict[str, Any]:
    """Root's debugger runs as the rank's owner: it parses her files, which a squashed root cannot even read."""
    if os.geteuid() != 0 or _only_root_may_attach():
        return {}
    _, (gid, *groups) = proc.credentials(f"{proc.ROOT}/{stat.pid}")
    return {"user": stat.euid, "group": gid, "extra_groups": groups}


def _only_root_may_attach() -> bool:
    try:
        return int(proc.read(f"{proc.ROOT}/sys/kernel/yama/ptrace_scope")) > 0
    except FileNotFoundError:
        return False


def _is_stopped(pid: int) -> bool:
    stat = proc.stat(pid)
    return bool(stat and stat.state == "T")


def _continuing_at_last_close(stat: proc.Stat) -> socket.socket:
    """A socket that makes the kernel send SIGCONT to the rank once we and the debugger have both closed it.

    A debugger attaches with SIGSTOP, and one that dies at the wrong moment leaves that in force. No handler of ours
    could mend that after a SIGKILL, but a dying process closes its files. A rank that is stopped already stays so.

    The signal comes from the other end of the pair, which has to be open still. If processes held that end too, two
    of them that died together could close both ends at once. So it lies as an unread message in this end, and the
    kernel drops that message only after it has signalled.
    """
    held, signalling = socket.socketpair()
    with signalling:
        signalling.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", signalling.fileno()))])
        if stat.state not in "Tt":
            fcntl.fcntl(signalling, fcntl.F_SETOWN, stat.pid)
            fcntl.fcntl(signalling, fcntl.F_SETSIG, signal.SIGCONT)
            fcntl.fcntl(signalling, fcntl.F_SETFL, os.O_ASYNC)
    return held


def _disarm(held: socket.socket) -> None:
    """Reading the message closes the end that would signal."""
    held.recv(1, socket.MSG_DONTWAIT)
