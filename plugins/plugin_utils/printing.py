# SPDX-License-Identifier: GPL-3.0-or-later
"""Print a result from a task."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Mapping
from typing import Any

from ansible.utils import color
from ansible.utils.display import Display

from ..module_utils.text import on_terminal
from . import awx

# Ansible imports an action before it starts the task's own process, which has no terminal.
_TERMINAL_WIDTH = os.get_terminal_size().columns if os.isatty(1) else 0


def as_stdout_allows() -> contextlib.AbstractContextManager[None]:
    """If Ansible prints to a terminal, the tables that are made meanwhile are laid out for it."""
    # ansible-runner sets this variable. It runs playbooks for AWX and for rulebooks, on a terminal that nobody sees.
    if not _TERMINAL_WIDTH or "AWX_ISOLATED_DATA_DIR" in os.environ:
        return contextlib.nullcontext()
    return on_terminal(_TERMINAL_WIDTH, color.ANSIBLE_COLOR)


def show(paragraphs: Iterable[str], task_vars: Mapping[str, Any]) -> None:
    """Each call of `display` is one event of AWX's, which cuts long ones. So there it gets a line at a time."""
    text = "\n".join(paragraphs)
    if not text:
        return
    for piece in awx.events(text.split("\n")) if awx.is_running_us(task_vars) else [text]:
        Display().display(piece)
