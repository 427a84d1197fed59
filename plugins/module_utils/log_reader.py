# SPDX-License-Identifier: GPL-3.0-or-later
"""Read one log back whole, for `jobwarden-logs`."""

from __future__ import annotations

import json

from .node import head_operations, log_files


def read(log: str, author: str | None = None) -> tuple[list[str], list[str]]:
    """The lines that the caller may see, oldest first, and a complaint for each file or line that was not read."""
    reader = log_files.Reader()
    lines: list[tuple[str, str]] = []
    for file in reader.files(log):
        (name,) = head_operations.users([file.author]).values()
        stamp = {"author": name, "logged_on": file.host}
        if file.author != 0:
            stamp["who"] = name
        if author in (None, name):
            lines += [(entry["time"], json.dumps({**entry, **stamp})) for entry in reader.entries(file)]
    return [line for _, line in sorted(lines, key=lambda pair: pair[0])], reader.messages()
