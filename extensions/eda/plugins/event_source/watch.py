# SPDX-License-Identifier: GPL-3.0-or-later
# ruff: noqa: E402
"""The events of `jobwarden watch`, for ansible-rulebook."""

DOCUMENTATION = r"""
short_description: Changes in a batch scheduler's jobs, queues and settings
description:
  - Gives the events of C(jobwarden watch), and after each poll in which runs ended one C(runs_ended) for all of them.
  - The characters C({), C(}), C(#), C($) and C(%) are percent-encoded in every text, so that Ansible cannot take a
    job's name for a template. The C(urldecode) filter gives the original.
options:
  scheduler:
    description: The scheduler to ask. V(auto) takes the one that is set up.
    type: str
    default: auto
  scheduler_host:
    description: The host that has the scheduler's commands, reached with ssh. By default, this one.
    type: str
  environment:
    description: Variables for those commands.
    type: dict
  events:
    description: Give only events of these names, in which V(*) stands for any text.
    type: list
    elements: str
    default: ["*"]
  state:
    description:
      - A file in which to remember the queue, so that a restart begins with what has changed since.
      - A relative path is in jobwarden's state directory, and V({scheduler}) stands for the scheduler's name.
    type: str
  interval:
    description: Seconds between looks at jobs and queues.
    type: float
    default: 3
  policy_interval:
    description: Seconds between looks at access lists, projects, quotas and settings.
    type: float
    default: 15
  search_limit:
    description: On a cluster of up to so many hosts, C(runs_ended) names them all for a job whose hosts are not known.
    type: int
    default: 32
"""

EXAMPLES = r"""
- jobwarden.hpc.watch:
    scheduler: slurm
    events: ["queue_*"]
"""

import asyncio
import contextlib
import importlib.machinery
import importlib.util
import logging
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

_PACKAGE = "jobwarden_module_utils"


def _feed() -> ModuleType:
    """ansible-rulebook runs this file by its path, in a Python that cannot import collections."""
    if _PACKAGE not in sys.modules:
        spec = importlib.machinery.ModuleSpec(_PACKAGE, None, is_package=True)
        spec.submodule_search_locations = [str(Path(__file__).resolve().parents[4] / "plugins/module_utils")]
        sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{_PACKAGE}.mirror.feed")


async def main(queue: asyncio.Queue[dict[str, Any]], args: dict[str, Any]) -> None:
    feed = _feed().Feed(args, logging.getLogger("jobwarden.hpc.watch").warning)
    with contextlib.closing(feed):
        while True:
            for event in await asyncio.to_thread(feed.poll):
                await queue.put(event)
            feed.watcher.commit()
            await asyncio.sleep(feed.watcher.pause)
