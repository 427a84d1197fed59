# SPDX-License-Identifier: GPL-3.0-or-later
"""Import our own code as Python does, through `__pycache__`. Ansible's loader would compile it in every run."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader

_PLUGINS = __name__.rsplit(".", 2)[0]
_OUR_CODE = (f"{_PLUGINS}.module_utils.", f"{_PLUGINS}.plugin_utils.")


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not (path and name.startswith(_OUR_CODE)):
            return None
        return FileFinder(next(iter(path)), (SourceFileLoader, [".py"])).find_spec(name)


def use() -> None:
    """From now on, and for module_utils and plugin_utils alone."""
    sys.meta_path.insert(0, _Finder())
