# SPDX-License-Identifier: GPL-3.0-or-later
"""The node's side of every call: one request in, one reply out, and no state between them."""

from __future__ import annotations

import gc
import json
import sys
from collections.abc import Mapping
from typing import Any

from ..errors import JobwardenError

# Starts the line that holds a reply, to tell it from banners and the chatter of shell start-up files.
MARKER = "jobwarden-reply "


def handle(request: Mapping[str, Any]) -> Any:
    arguments = dict(request)
    operation = arguments.pop("operation")
    # Each operation imports only its own code: a survey's time is mostly Python starting.
    if operation == "survey":
        from . import survey

        return survey.answer(**arguments)
    if operation == "ranks":
        from . import ranks

        return ranks.answer(**arguments)
    if operation in ("reap", "outlast"):
        from ..cleanup.reaper import outlast, reap

        return (reap if operation == "reap" else outlast)(**arguments)
    if operation in ("store", "recall"):
        from ..cleanup import records

        return getattr(records, operation)(**arguments)
    if operation == "checkup":
        from . import checkup

        return checkup.answer()
    if operation == "paused":
        from .. import storage

        return storage.is_paused()
    if operation == "audit":
        from .. import audit

        return audit.append(**arguments)
    if operation == "interrupt":
        from . import signals

        return signals.interrupt_group(**arguments)
    if operation in ("facts", "run", "read", "installed", "uids", "users", "groups", "host_names"):
        from .. import head_duties

        return getattr(head_duties, operation)(**arguments)
    raise JobwardenError(f"there is no operation {operation!r}")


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
