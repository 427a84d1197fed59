# SPDX-License-Identifier: GPL-3.0-or-later
"""What differs between Slurm's releases, as far as our queries go."""

from __future__ import annotations

import re
from collections.abc import Mapping

SEVERAL_QOS = (24, 11)  # a job may name several, and sprio has a row for each
EXCLUSIVE_FIELD = (26, 5)  # before it, squeue's OverSubscribe also said whether a job is exclusive


def has(feature: tuple[int, int], config: Mapping[str, str]) -> bool:
    """`config` is that of `scontrol show config`."""
    return tuple(map(int, re.findall(r"\d+", config.get("SLURM_VERSION", ""))[:2])) >= feature
