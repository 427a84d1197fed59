# SPDX-License-Identifier: GPL-3.0-or-later
"""The files that a sweep writes. They are written when it fails too, or monitoring would go on seeing the last one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ...errors import JobwardenError
from ...node import storage
from . import metrics

Result = Mapping[str, Any]


def with_files(
    work: Callable[[], Result],
    prometheus: str | None,
    page: tuple[str, Callable[[Result], str]] | None,
    save: Callable[[str, str], None] | None = None,
) -> Result:
    """Run a sweep and write its metrics, and the page that is given as a path and what renders it.

    A caller that gives its own `save` has made sure that it can write them.
    """
    files = [*([(prometheus, metrics.render)] if prometheus else []), *([page] if page else [])]
    if save is None:
        save = storage.save
        for path, _ in files:
            storage.check_destination(path)
    try:
        result = dict(work())
    except JobwardenError as error:
        for path, render in files:
            save(path, render({"failed": True, "msg": str(error)}))
        raise
    for path, render in files:
        try:
            save(path, render(result))
        except JobwardenError as error:  # what was ended must still be reported
            result.update(
                failed=True, msg=str(error), problems=[*result["problems"], {"host": None, "message": str(error)}]
            )
    return result
