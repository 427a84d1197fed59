# SPDX-License-Identifier: GPL-3.0-or-later
"""A sweep's result for Prometheus's textfile collector."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

from ...decide.outcome import Fate
from ...decide.verdicts import Verdict
from ..prometheus import family, label

_COUNTS = {
    "orphaned_jobs": "Jobs and MPI launches that had orphans",
    "orphans": "Processes proven to be orphans",
    "strays": "Processes that nothing ties to a job or a login",
    "spared": "Processes that matched and were spared",
    "ended": "Processes that were ended",
    "survived": "Processes that would not die",
    "files_removed": "MPI files and directories that were removed",
    "stuck_jobs": "Jobs that were deleted or completing and still listed",
    "stuck_processes": "Processes that no signal can end, and supervisors that have outlived their job",
    "hosts_asked": "Hosts that were to be swept",
    "hosts_reached": "Hosts that were swept",
    "hosts_unreachable": "Hosts that did not answer",
    "hosts_failed": "Hosts that answered and could not be swept",
    "hosts_down": "Hosts that the scheduler knows to be down, and that did not answer",
    "hosts_off": "Hosts that are powered down",
}
_HELD = {
    "cpu_seconds": "CPU time used by the orphans and strays found",
    "memory_bytes": "Resident memory of the orphans and strays found",
    "gpus": "GPU devices held by the orphans and strays found",
}


def render(result: Mapping[str, Any]) -> str:
    """A sweep that failed before it had any counts still says that it failed, and when."""
    gauges = [
        ("success", "Whether the last sweep succeeded", {"": int(not result.get("failed"))}),
        ("timestamp_seconds", "When the last sweep began", {"": result.get("time", round(time.time()))}),
    ]
    if "counts" in result:
        gauges.append(("duration_seconds", "How long it took", {"": result["seconds"]}))
        gauges.append(("report_only", "Whether it was a dry run, paused or untrusted", {"": int(result["dry_run"])}))
        gauges += [(name, meaning, {"": result["counts"][name]}) for name, meaning in _COUNTS.items()]
        gauges += [(name, meaning, _by_user(result, name)) for name, meaning in _HELD.items()]
        gauges += _by_node(result)
    return "".join(family(f"jobwarden_sweep_{name}", meaning, values) for name, meaning, values in gauges)


def _by_node(result: Mapping[str, Any]) -> list[tuple[str, str, dict[str, Any]]]:
    """Only nodes that have something get a sample, so a clean fleet of any size costs none."""
    orphans = [row for row in result["processes"] if row["verdict"] == Verdict.MEMBER]
    reported = [row for row in orphans if row["result"] not in (Fate.ENDED, Fate.SURVIVED)]
    strays = [row for row in result["processes"] if row["verdict"] == Verdict.STRAY]
    holders = [host for job in result["stuck"] for host in job["held_by"]]
    nodes = [
        ("orphans", _COUNTS["orphans"], [row["host"] for row in orphans]),
        ("orphans_left", "Orphans that were only reported", [row["host"] for row in reported]),
        ("strays", _COUNTS["strays"], [row["host"] for row in strays]),
        ("stuck_processes", _COUNTS["stuck_processes"], [row["host"] for row in result["stuck_processes"]]),
        ("stuck_jobs", "Deleted or completing jobs that the node keeps listed", holders),
        (
            "not_swept",
            "Whether the node could not be swept",
            result["hosts"]["unreachable"] + result["hosts"]["failed"],
        ),
    ]
    return [
        (f"node_{name}", meaning, {label("node", host): number for host, number in Counter(hosts).items()})
        for name, meaning, hosts in nodes
    ]


def _by_user(result: Mapping[str, Any], name: str) -> dict[str, Any]:
    held: dict[str, list[Any]] = {}
    for group in result["groups"]:
        if group["result"] != Verdict.SPARED:
            held.setdefault(label("user", group["user"]), []).append(group[name])
    return {user: len(set().union(*some)) if name == "gpus" else round(sum(some), 2) for user, some in held.items()}
