# SPDX-License-Identifier: GPL-3.0-or-later
"""Processes that no signal can end, and supervisors that outlive their job. A host that has either is not clean."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..decide.plan import Plan
from ..decide.runs import Run
from ..decide.snapshot import Process
from ..text import shorten


class Stuck(NamedTuple):
    host: str
    run: Run | None
    process: Process

    @property
    def is_supervisor(self) -> bool:
        return self.process.traits.supervises is not None

    def row(self) -> dict[str, Any]:
        """Its row in a result's `stuck_processes`."""
        process = self.process
        return {
            "host": self.host,
            "job": str(self.run) if self.run else None,
            "pid": process.pid,
            "command": process.command,
            "state": process.state,
            "wait_channel": process.wait_channel or None,
            "supervisor": self.is_supervisor,
        }

    def message(self) -> str:
        """What is wrong, for a person."""
        if self.is_supervisor and not self.process.stuck:
            return f"{describe(self.process)} has outlived job {self.run}."
        job = f" of job {self.run}" if self.run else ""
        return f"{describe(self.process)}{job} is stuck in the kernel, and no signal can end it."


def describe(process: Process) -> str:
    """A process with its state, and where it waits."""
    waits = f" in {process.wait_channel}" if process.wait_channel else ""
    return f"pid {process.pid} ({shorten(process.command, 48)}, state {process.state}{waits})"


def find(plan: Plan, is_over: Callable[[Run], bool]) -> Iterator[Stuck]:
    """What is stuck on the plan's hosts. A live job's processes are its own business."""
    for host in plan.findings:
        for process in plan.observation.snapshots[host].processes:
            if not (process.stuck or process.traits.supervises):
                continue
            runs = plan.trace.processes[host][process.pid].runs
            if runs and is_over(runs[0]):
                yield Stuck(host, runs[0], process)
            elif not runs and plan.rules.is_ordinary(process.uid):
                yield Stuck(host, None, process)
