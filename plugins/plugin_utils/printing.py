# SPDX-License-Identifier: GPL-3.0-or-later
"""Print a result from a task."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ansible.utils.display import Display

from . import awx


def show(paragraphs: Iterable[str], task_vars: Mapping[str, Any]) -> None:
    """Each call of `display` is one event of AWX's, which cuts long ones. So there it gets a line at a time."""
    text = "\n".join(paragraphs)
    if not text:
        return
    for piece in awx.events(text.split("\n")) if awx.is_running_us(task_vars) else [text]:
        Display().display(piece)
