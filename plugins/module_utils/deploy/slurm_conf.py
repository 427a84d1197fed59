# SPDX-License-Identifier: GPL-3.0-or-later
"""Our epilog in and out of slurm.conf. Every other byte stays: a line may hold several settings and a comment."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .files import Step, diff_of, write

# A comment matches too, with no path, so that nothing inside it does.
_EPILOG = re.compile(r'(?<!\\)#.*|(?<!\S)Epilog[ \t]*=[ \t]*(?P<path>"[^"\n]*"|[^\s#]+)', re.IGNORECASE)


def hooked(text: str, script: str, replaced: str | None) -> str:
    """With `script` in the place of the epilog `replaced`, or of the last if that is None, or else on a new line."""
    epilogs = _epilogs(text)
    if any(_path(epilog) == script for epilog in epilogs):
        return text
    places = [epilog for epilog in epilogs if replaced in (None, _path(epilog))]
    if places:
        return text[: places[-1].start("path")] + script + text[places[-1].end("path") :]
    if epilogs:  # Slurm runs them in order and stops at a failure, and ours never fails
        line = text.rfind("\n", 0, epilogs[0].start()) + 1
        return f"{text[:line]}Epilog={script}\n{text[line:]}"
    return text + ("" if text.endswith("\n") else "\n") + f"Epilog={script}\n"


def unhooked(text: str, script: str, chain: str) -> str:
    """With the epilog `chain` back in the place of `script`, or with nothing there."""
    for ours in reversed([epilog for epilog in _epilogs(text) if _path(epilog) == script]):
        before, after = text[: ours.start()], text[ours.end() :]
        if chain:
            text = text[: ours.start("path")] + (f'"{chain}"' if " " in chain else chain) + after
        elif before[-1:] in ("", "\n"):
            text = before + after.removeprefix("\n")
        else:
            text = before + after
    return text


def steps(conf: str, edit: Callable[[str], str]) -> list[Step]:
    """Apply `edit` to the file, if this host has it. It keeps its owner and mode, and a link to it stays a link."""
    path = Path(os.path.realpath(conf))
    if not path.is_file():
        return []
    before, status = os.fsdecode(path.read_bytes()), path.stat()
    after = os.fsencode(edit(before))
    if after == os.fsencode(before):
        return []
    save = partial(write, path, after, stat.S_IMODE(status.st_mode), status)
    return [Step(f"edit {conf}", save, diff_of(path, after.decode(errors="replace")))]


def _epilogs(text: str) -> list[re.Match[str]]:
    return [match for match in _EPILOG.finditer(text) if match["path"]]


def _path(epilog: re.Match[str]) -> str:
    return epilog["path"].strip('"')
