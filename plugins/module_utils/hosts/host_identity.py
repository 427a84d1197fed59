# SPDX-License-Identifier: GPL-3.0-or-later
"""Did the host that we meant answer? A wrong address, or a local connection, would pass one host off as another."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping

from ..decide.snapshot import Snapshot
from ..errors import SetupError
from ..hostlist import Names, same_host


def mismatches(
    snapshots: Mapping[str, Snapshot], all_hosts: Callable[[], list[str]], head: str
) -> dict[str, SetupError]:
    """A scheduler may know a host by an alias, so another name is wrong only if it is plainly another host's."""
    renamed = {host: snapshot for host, snapshot in snapshots.items() if not same_host(host, snapshot.hostname)}
    if not renamed:
        return {}
    hosts = all_hosts()
    known = Names([*hosts, *([head] if len(hosts) > 1 else [])])
    answers = Counter((snapshot.hostname, snapshot.boot_id) for snapshot in snapshots.values())
    return {
        host: SetupError(host, f"{snapshot.hostname} answered in its place; check its address and its connection type")
        for host, snapshot in renamed.items()
        if answers[snapshot.hostname, snapshot.boot_id] > 1 or known.matches(snapshot.hostname)
    }
