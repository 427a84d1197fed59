# SPDX-License-Identifier: GPL-3.0-or-later
"""Name the keys of a person's file that we do not use: a misspelt one would look like a setting with no effect."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from .model import Finding
from .snapshot import Snapshot

# The keys of each object in a Maui snapshot. The other models' snapshots are only ever written by --save.
_TOP = (
    *("version", "model", "now", "cluster", "jobs", "ineligible", "unknown", "forced_group_class_weight"),
    *("maui_cfg", "maui_cfg_path", "maui_cfg_includes", "fairshare_directory", "fairshare_files"),
)
_CLUSTER = ("procs", "mem_mb", "swap_mb", "disk_mb")
_JOB = (
    *("name", "job_name", "user", "group", "account", "qos", "class", "requests", "system_priority"),
    *("submit_time", "system_queue_time", "effective_queue_duration", "requested_walltime", "effective_walltime"),
    *("bypass_count", "soft_policy_violation", "ineligible"),
)
_REQUEST = ("nodes", "tasks", *(f"{amount}_per_task" for amount in _CLUSTER))


def advice(key: str, known: Iterable[str], otherwise: str = "remove it") -> str:
    """What to do about a key that is not known."""
    spelled = {name.lower(): name for name in known}
    close = difflib.get_close_matches(key.lower(), spelled, n=1, cutoff=0.7)
    return f"write {spelled[close[0]]} if you mean that" if close else otherwise


def of_snapshot(snapshot: Snapshot) -> list[Finding]:
    """One finding for each unknown key of a Maui snapshot."""
    if snapshot.model != "maui":
        return []
    document, jobs = snapshot.document, snapshot.jobs().rows
    requests = [each for job in jobs if isinstance(job.get("requests"), list) for each in job["requests"]]
    places = (
        ("the snapshot", [document], _TOP),
        ("the cluster", [document["cluster"]], _CLUSTER),
        ("a job", jobs, _JOB),
        ("a request", [each for each in requests if isinstance(each, dict)], _REQUEST),
    )
    return [
        Finding(f'"{key}" is not a field of {what}, and is not used', advice(key, known), snapshot.source)
        for what, objects, known in places
        for key in _unknown(objects, known)
    ]


def _unknown(objects: Iterable[Mapping[str, Any]], known: Collection[str]) -> list[str]:
    return sorted(set().union(*objects).difference(known))
