# SPDX-License-Identifier: GPL-3.0-or-later
"""Read each partition's nodes from sinfo."""

from __future__ import annotations

import re

from ...errors import SchedulerError
from ...node.commands import Command
from ..queue_state import Condition, Queue
from . import squeue

_FIELDS = ("PartitionName", "NodeList", "Available", "StateComplete", "CPUsState", "CPUsLoad", "Reason")
_PARTITIONS = {
    "down": Condition.PARTITION_DOWN,
    "drain": Condition.PARTITION_DRAINING,
    "inact": Condition.PARTITION_INACTIVE,
    "inactive": Condition.PARTITION_INACTIVE,
}
# Any other word, such as completing, planned or powered_down, is of a node that Slurm gives jobs to.
_NODES = {
    **dict.fromkeys(("down", "future"), Condition.DOWN),
    **dict.fromkeys(("unknown", "not_responding"), Condition.UNKNOWN),
    **dict.fromkeys(("error", "fail", "invalid_reg"), Condition.ERROR),
    **dict.fromkeys(("maint", "maintenance"), Condition.MAINTENANCE),
    **dict.fromkeys(("reboot_requested", "reboot_issued"), Condition.REBOOTING),
    "reserved": Condition.RESERVED,
    "drain": Condition.DRAINED,
}


class Listing(squeue.Listing):
    def __init__(self, separator: str = "") -> None:
        super().__init__(_FIELDS, separator)

    def command(self, *options: str) -> Command:
        return self.of_nodes(*options)

    def queues(self, text: str) -> list[Queue]:
        queues = []
        for partition, host, available, state, cpus, load, reason in self.rows(text, "sinfo"):
            try:
                used, _, _, slots = map(int, cpus.split("/"))
            except ValueError:
                raise SchedulerError(f"sinfo's row for {host!r} cannot be read ({cpus!r})") from None
            found = [_NODES.get(word) for word in re.findall(r"\w+", state.lower())]
            found = [Condition.DRAINING if each is Condition.DRAINED and used else each for each in found]
            found.append(None if available == "up" else _PARTITIONS.get(available, Condition.OTHER))
            conditions = tuple(dict.fromkeys(filter(None, found)))
            busy = float(load) if re.fullmatch(r"\d+\.\d+", load) else None
            if host:  # a partition without nodes has a row too
                queues.append(Queue(partition, host, slots, used, busy, conditions, state, reason * (reason != "none")))
        return queues
