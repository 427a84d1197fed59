# SPDX-License-Identifier: GPL-3.0-or-later
"""Did the host that we meant answer? A wrong address, or a local connection, would pass one host off as another."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from ..decide.snapshot import Snapshot
from ..errors import SetupError
from ..hostlist import Names, same_host
from .fleet import Fleet


def mismatches(snapshots: Mapping[str, Snapshot], fleet: Fleet, head: str) -> dict[str, SetupError]:
    """A scheduler may know a host by an alias, so another name is wrong only if it is plainly another host's."""
    renamed = {
        host: snapshot
        for host, snapshot in snapshots.items()
        if not same_host(fleet.host(host).hostname, snapshot.hostname)
    }
    if not renamed:
        return {}
    hostnames = [fleet.host(host).hostname for host in fleet.everywhere()]
    known = Names([*hostnames, head] if len(hostnames) > 1 else hostnames)
    answers = Counter((snapshot.hostname, snapshot.boot_id) for snapshot in snapshots.values())
    return {
        host: SetupError(host, f"{snapshot.hostname} answered in its place; check its address and its connection type")
        for host, snapshot in renamed.items()
        if answers[snapshot.hostname, snapshot.boot_id] > 1 or known.matches(snapshot.hostname)
    }
