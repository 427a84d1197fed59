# SPDX-License-Identifier: GPL-3.0-or-later
"""Wait for the jobs of a submission, and show one's output as it comes."""

from __future__ import annotations

import contextlib
import os
import shutil
import threading
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

from .. import schedulers
from ..errors import JobwardenError
from ..hosts.head import Head
from ..text import printable
from . import waiting


def until_ended(submitted: Mapping[str, Any], timeout: float | None, command_timeout: float) -> dict[str, Any]:
    """The result of a submission, with each job's ending added. Whatever goes wrong, it still names the jobs."""
    jobs = submitted["jobs"]
    try:
        scheduler = schedulers.choose(Head(timeout=command_timeout), submitted["scheduler"])
        for job in jobs:
            if job["cluster"] and job["cluster"] not in scheduler.cluster_names():
                raise JobwardenError(f"job {job['job']} is on the cluster {job['cluster']}, which is not this one")
        ended = waiting.wait(scheduler, [job["job"] for job in jobs], timeout)
    except JobwardenError as error:
        return {**submitted, "failed": True, "msg": printable(f"{submitted['msg']} (The wait failed: {error})")}
    fields = ("state", "exit_status", "ended", "reason", "tasks")
    rows = [{**job, **{name: ending[name] for name in fields}} for job, ending in zip(jobs, ended["jobs"])]
    single = rows[0] if len(rows) == 1 else {}
    return {**submitted, **single, "jobs": rows, "failed": ended["failed"], "msg": ended["msg"]}


@contextlib.contextmanager
def output_copied(path: str, sink: BinaryIO) -> Iterator[None]:
    """Copy a file to `sink` as it grows, until the block is left. The file need not exist yet."""
    over = threading.Event()

    def copy() -> None:
        shown, is_last = 0, False
        while not is_last:
            is_last = over.wait(0.2)
            # Opening it anew makes a file server show what other hosts have written.
            with contextlib.suppress(OSError), open(path, "rb", opener=_plain_file) as file:
                file.seek(shown)
                shutil.copyfileobj(file, sink)
                shown = file.tell()
                sink.flush()

    copier = threading.Thread(target=copy, daemon=True)
    copier.start()
    try:
        yield
    finally:
        over.set()
        copier.join()


def _plain_file(path: str, flags: int) -> int:
    """Root may be following a user's job, and she may have put a link or a pipe there."""
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
