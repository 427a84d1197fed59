# SPDX-License-Identifier: GPL-3.0-or-later
"""Read queue instances from `qstat -xml -f -explain aAcE`."""

from __future__ import annotations

from ...errors import SchedulerError
from ..queue_state import Condition, Queue
from . import qstat

OPTIONS = ("-f", "-explain", "aAcE")

_CONDITIONS = {
    "s": Condition.SUSPENDED,
    "S": Condition.SUBORDINATED,
    "C": Condition.CALENDAR_SUSPENDED,
    "D": Condition.CALENDAR_DISABLED,
    "d": Condition.DISABLED,
    "E": Condition.ERROR,
    "u": Condition.UNKNOWN,
    "c": Condition.AMBIGUOUS,
    "o": Condition.ORPHANED,
    "a": Condition.OVERLOADED,
    "A": Condition.OVERLOADED,
}
_EXPLANATIONS = ("message", "load-alarm-reason", "suspend-alarm-reason")


def parse(xml: str) -> list[Queue]:
    queues = []
    for element in qstat.elements(xml, "Queue-List"):
        fields = {child.tag: child.text or "" for child in element}
        letters = fields.get("state", "")
        said = [" ".join((child.text or "").split()) for child in element if child.tag in _EXPLANATIONS]
        if "u" in letters:  # a host that reports no load sets off the load alarm too
            letters, said = letters.replace("a", ""), [text for text in said if "no value for" not in text]
        try:
            queue, _, host = fields["name"].partition("@")
            slots, used = int(fields["slots_total"]), int(fields["slots_used"])
            load = float(fields["load_avg"]) if fields.get("load_avg") else None
        except (KeyError, ValueError) as error:
            raise SchedulerError(f"a queue in qstat's listing cannot be read ({error})") from None
        conditions = tuple(dict.fromkeys(_CONDITIONS.get(letter, Condition.OTHER) for letter in letters))
        message = "; ".join(dict.fromkeys(said))
        queues.append(Queue(queue, host, slots, used, load, conditions, fields.get("state", ""), message))
    return queues
