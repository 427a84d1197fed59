# SPDX-License-Identifier: GPL-3.0-or-later
"""What a Plan would do to files, for a dry run. Only a host can tell what is in a directory, and who else uses it."""

from __future__ import annotations

from ..decide import codec
from ..decide.plan import Plan
from .end import Results
from .observe import Observer


def preview(plan: Plan, observer: Observer) -> Results:
    """The Results of a dry run. Only hosts with something to end or remove are asked, and nothing is changed."""
    requests = {}
    for host in plan.findings:
        members, files = [finding.process for finding in plan.to_end(host)], sorted(plan.files(host))
        if members or files:
            requests[host] = {
                "operation": "preview_files",
                "files": files,
                "members": [process.identity for process in members],
                "uids": sorted({process.uid for process in members} | {uid for uid, _ in files}),
                "clusters": observer.clusters,
            }
    return Results(previews=observer.fleet.ask(requests, receive=lambda host, reply: codec.decode(reply)))
