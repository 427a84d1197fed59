# SPDX-License-Identifier: GPL-3.0-or-later
"""`uginfo`: one's own jobs, or everyone's."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from ..errors import UsageError
from ..hosts.head import Head
from ..submit import listing
from . import front, ugflags, ugtable

USAGE = "usage: uginfo [-cluster NAME] [all]"


def main(argv: list[str] | None = None) -> int:
    return front.guarded("uginfo", lambda: _show(sys.argv[1:] if argv is None else argv))


def _show(words: Sequence[str]) -> int:
    if ugflags.asks_for_help(words):
        print(USAGE)
        return 0
    call = ugflags.parse(words, ["-cluster"])
    if call.operands not in ([], ["all"]) or call.command:
        raise UsageError(USAGE)
    head = Head()
    scheduler, _ = ugflags.cluster(call, head)
    result = listing.list_jobs(scheduler, owner=None if call.operands else str(head.facts.uid))
    print(*ugtable.lines(scheduler.name, result["jobs"]), sep="\n")
    return 0
