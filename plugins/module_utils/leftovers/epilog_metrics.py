# SPDX-License-Identifier: GPL-3.0-or-later
"""What this node's epilogs have done, for Prometheus's textfile collector. The file itself holds the counts."""

from __future__ import annotations

import fcntl
import os
import re
import time
from collections.abc import Mapping
from typing import Any

from ..errors import JobwardenError
from ..node import storage
from .prometheus import family, label

_METRICS = {
    "runs_total": "Epilogs that ran",
    "failures_total": "Epilogs that failed or could not verify their work",
    "leaking_jobs_total": "Epilogs that found a leftover",
    "ended_total": "Leftover processes that were ended",
    "reported_total": "Leftover processes that were only reported",
    "survived_total": "Leftover processes that would not die",
    "timestamp_seconds": "When the last epilog ended",
    "duration_seconds": "How long the last epilog took",
}
_COUNTER = re.compile(r"(?m)^jobwarden_epilog_(\w+_total)\S* (\d+)$")


def update(path: str, result: Mapping[str, Any], seconds: float) -> None:
    """Add one epilog's result. One that failed before it had any rows counts too."""
    results = [row["result"] for row in result.get("processes", ())]
    leftovers = {
        "ended_total": results.count("ended"),
        "reported_total": results.count("would end"),
        "survived_total": results.count("survived"),
    }
    values: dict[str, float] = {
        "runs_total": 1,
        "failures_total": int(result["failed"]),
        "leaking_jobs_total": int(any(leftovers.values())),
        **leftovers,
        "timestamp_seconds": round(time.time()),
        "duration_seconds": round(seconds, 3),
    }
    node = label("node", os.uname().nodename.partition(".")[0])
    try:
        # Jobs end together. The lock is not the file itself, which is replaced, and which any user could lock.
        storage.make_directory(storage.state_directory())
        with open(
            os.open(storage.state_directory("epilog-metrics.lock"), os.O_WRONLY | os.O_CREAT, 0o600), "w"
        ) as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            for name, so_far in _counters(path).items():
                values[name] = values.get(name, 0) + so_far
            text = "".join(
                family(f"jobwarden_epilog_{name}", _METRICS[name], {node: values[name]}) for name in _METRICS
            )
            storage.write_atomically(path, text)
            os.chmod(path, 0o644)  # whatever the scheduler's umask, the exporter must be able to read it
    except OSError as error:
        raise JobwardenError(f"the metrics {path} cannot be written: {error.strerror}") from None


def _counters(path: str) -> dict[str, int]:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return {name: int(number) for name, number in _COUNTER.findall(file.read())}
    except FileNotFoundError:
        return {}
