# SPDX-License-Identifier: GPL-3.0-or-later
"""The `recap` task."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections.abc import Mapping
from typing import Any

from ansible import constants
from ansible.plugins.action import ActionBase

from ..plugin_utils import printing

_LONGEST_WAIT = 2


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        entry, variables = self._task.args["entry"], task_vars or {}
        if "time" in entry:  # it is from the lookup, and one of this play's entries has the answer
            _take_turn(entry, len(variables["ansible_play_batch"]) - 1)
        printing.show(entry.get("answer", ()), variables)
        return {"msg": entry["msg"], **{key: True for key in ("changed", "failed", "unreachable") if entry[key]}}


def _take_turn(entry: Mapping[str, Any], others: int) -> None:
    """Hold the answer back until the other hosts have their lines, so that it is the last thing on the screen.

    Each host's task is a process of its own. Each of the others signs a file, and keeps a lock on it until it exits.
    """
    path = os.path.join(constants.DEFAULT_LOCAL_TMP, f"jobwarden-recap-{entry['time']:d}")
    with contextlib.suppress(OSError):  # the order is not worth a failure, and some file systems have no locks
        register = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)  # on NFS, a shared lock needs reading
        if entry["answer"]:
            _wait_for_others(register, others)
        else:
            _sign(register)


def _sign(register: int) -> None:
    try:
        fcntl.flock(register, fcntl.LOCK_SH)
    finally:
        os.write(register, b".")


def _wait_for_others(register: int, others: int) -> None:
    end = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < end:
        if os.fstat(register).st_size >= others:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(register, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
        time.sleep(0.002)
