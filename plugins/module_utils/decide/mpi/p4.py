# SPDX-License-Identifier: GPL-3.0-or-later
"""MPICH's oldest device, ch_p4. It has no daemons: each rank is started over rsh with the first one's address."""

from __future__ import annotations

import re

from .base import Launch, Signature


def _in_command(command: str) -> Launch | None:
    match = re.search(r"\s(\S{1,255}) (\d{1,5}) \\?-p4amslave\b", command) if "p4amslave" in command else None
    return Launch("ch_p4", match[1], match[2]) if match else None


SIGNATURE = Signature("ch_p4", in_command=_in_command, argument="-p4amslave")
