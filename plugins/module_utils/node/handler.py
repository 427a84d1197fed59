# SPDX-License-Identifier: GPL-3.0-or-later
"""The node's side of every call: one request in, one reply out, and no state between them."""

from __future__ import annotations

import gc
import json
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..errors import JobwardenError

# Starts the line that holds a reply, to tell it from banners and the chatter of shell start-up files.
MARKER = "jobwarden-reply "


# Each operation's module in this package, and its function. Only the module that is asked for is imported, because a
# survey's time is mostly Python starting.
OPERATIONS = {
    "survey": ("survey", "answer"),
    "ranks": ("ranks", "answer"),
    "stacks": ("stacks", "answer"),
    "checkup": ("checkup", "answer"),
    "connections": ("connections", "answer"),
    "record_runs": ("job_history", "record"),
    "look_up_runs": ("job_history", "look_up"),
    "people": ("head_operations", "people"),
    "reap": ("reaper", "reap"),
    "preview_files": ("mpi_files", "preview"),
    "usage": ("usage", "answer"),
    "wait_for_exit": ("signals", "wait"),
    "interrupt": ("signals", "interrupt_group"),
    "store": ("stored_surveys", "store"),
    "recall": ("stored_surveys", "recall"),
    "paused": ("storage", "is_paused"),
    "pause": ("pause", "start"),
    "resume": ("pause", "end"),
    "deployed": ("deployed", "describe"),
    "note_sweep": ("last_sweep", "write"),
    "check_destination": ("storage", "check_destination"),
    "save": ("storage", "save"),
    "audit": ("audit", "append"),
    "log_history": ("log_history", "answer"),
    "log_leaks": ("log_leaks", "answer"),
    "facts": ("head_operations", "facts"),
    "run": ("head_operations", "run"),
    "read": ("head_operations", "read"),
    "installed": ("head_operations", "installed"),
    "uids": ("head_operations", "uids"),
    "users": ("head_operations", "users"),
    "groups": ("head_operations", "groups"),
    "host_names": ("head_operations", "host_names"),
    "addresses": ("head_operations", "addresses"),
    "own_addresses": ("proc", "addresses"),
}

if TYPE_CHECKING:  # Ansible bundles with a module only the imports that are written out
    from . import (  # noqa: F401
        audit,
        checkup,
        connections,
        head_operations,
        job_history,
        ranks,
        reaper,
        signals,
        storage,
        stored_surveys,
        survey,
    )


def handle(request: Mapping[str, Any]) -> Any:
    arguments = dict(request)
    operation = arguments.pop("operation")
    if operation not in OPERATIONS:
        raise JobwardenError(f"there is no operation {operation!r}")
    module_name, function_name = OPERATIONS[operation]
    module = __import__(f"{__package__}.{module_name}", fromlist=[function_name])
    return getattr(module, function_name)(**arguments)


def serve() -> None:
    """Answer each line of standard input until it closes."""
    gc.disable()  # it would only go over the survey again and again, and we do not live long
    for line in sys.stdin.buffer:
        try:
            answer = {"reply": handle(json.loads(line))}
        except (JobwardenError, OSError) as error:
            answer = {"error": str(error)}
        sys.stdout.write(f"\n{MARKER}{json.dumps(answer, separators=(',', ':'))}\n")
        sys.stdout.flush()
