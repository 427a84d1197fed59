# SPDX-License-Identifier: GPL-3.0-or-later
"""A sweep's result as a page with a map of the fleet."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

from ..module_utils import text
from ..module_utils.hostlist import fold, natural
from ..module_utils.leftovers.report import problem_lines
from ..module_utils.leftovers.sweep.report import title
from . import pages

# The worst first: a host takes the first that applies. Each has a sign, so that colour is never the only difference.
STATES = {
    "survived": ("!", "a process would not die"),
    "stuck": ("#", "a stuck process or step daemon"),
    "unreachable": ("?", "not swept, or not verified"),
    "orphans": ("o", "orphans, not ended"),
    "ended": ("x", "leftovers ended"),
    "strays": ("s", "strays"),
    "down": ("d", "known to be down"),
    "off": ("z", "powered down"),
    "foreign": ("-", "another cluster's"),
    "clean": ("", "nothing to end"),
}
_BY_VERDICT = {"member": "orphans", "stray": "strays"}


def render(result: Mapping[str, Any]) -> str:
    when = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(result.get("time")))
    if "counts" not in result:
        return pages.render("sweep.html.j2", result=None, when=when, problems=[result["msg"]])
    hosts = _hosts(result)
    racks: dict[str, list[dict[str, str]]] = {}
    for host in hosts:
        racks.setdefault(re.sub(r"\d+$", "", host["name"].partition(".")[0]), []).append(host)
    return pages.render(
        "sweep.html.j2",
        result=result,
        when=when,
        problems=list(problem_lines(result["problems"])),
        racks=racks,
        states=STATES,
        totals=Counter(host["state"] for host in hosts),
        fold=fold,
        title=title,
        text=text,
    )


def _hosts(result: Mapping[str, Any]) -> list[dict[str, str]]:
    coverage = result["hosts"]
    found = {host: Counter[str]() for host in coverage["asked"]}
    for key in ("unreachable", "failed", "down", "off", "foreign"):
        for host in coverage.get(key, ()):
            found.setdefault(host, Counter())["unreachable" if key == "failed" else key] = 0
    for row in result["processes"]:
        if row["result"] in STATES or row["verdict"] in _BY_VERDICT:
            found[row["host"]][row["result"] if row["result"] in STATES else _BY_VERDICT[row["verdict"]]] += 1
    for row in result["stuck_processes"]:
        found[row["host"]]["stuck"] += 1
    for problem in result["problems"]:
        if problem["host"] in found and not found[problem["host"]]:
            found[problem["host"]]["unreachable"] = 0
    return [
        {
            "name": name,
            "number": re.sub(r"^.*?(\d*)$", r"\1", name.partition(".")[0]),
            "state": next((state for state in STATES if state in found[name]), "clean"),
            "detail": ", ".join(
                f"{STATES[state][1]}: {n}" if n else STATES[state][1] for state, n in found[name].items()
            ),
        }
        for name in sorted(found, key=natural)
    ]
