# SPDX-License-Identifier: GPL-3.0-or-later
"""JSON that a person may have typed."""

from __future__ import annotations

import collections
import json
from typing import Any

from ..errors import JobwardenError


def loads(text: str, source: str) -> Any:
    """As `json.loads`, which would silently drop the first of two values for one key."""

    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            ((key, _),) = collections.Counter(key for key, _ in pairs).most_common(1)
            raise JobwardenError(f"{source}: {key} is given twice")
        return found

    return json.loads(text, object_pairs_hook=once_each)
