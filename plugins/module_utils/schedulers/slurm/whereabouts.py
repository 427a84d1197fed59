# SPDX-License-Identifier: GPL-3.0-or-later
"""Where each of Slurm's nodes is, and whether it can be expected to answer."""

from __future__ import annotations

import re

from ...hosts.resolver import HostState, Node
from . import squeue

_LISTING = squeue.Listing(("NodeList", "NodeHost", "NodeAddr", "StateComplete", "Reason"))
COMMAND = _LISTING.of_nodes()

_OFF = {"powered_down", "future"}
_DOWN = {"down", "not_responding", "powering_down", "powering_up", "reboot_issued"}


def parse(text: str) -> list[Node]:
    """COMMAND's answer, which has a row for each node in each partition."""
    nodes = {}
    for name, hostname, address, state, reason in _LISTING.rows(text, "sinfo"):
        if name:  # a partition without nodes has a row too
            nodes[name] = Node(name, _given(hostname), _given(address), _state(state), _given(reason) or state.lower())
    return list(nodes.values())


def _given(value: str) -> str:
    return "" if value in ("none", "(null)", "n/a") else value


def _state(text: str) -> HostState:
    words = set(re.findall(r"\w+", text.lower()))
    # A node that has been given a job is about to be woken.
    if words & _OFF and not words & {"allocated", "mixed", "completing"}:
        return HostState.OFF
    return HostState.DOWN if words & (_DOWN | _OFF) else HostState.UP
