# SPDX-License-Identifier: GPL-3.0-or-later
"""The command line as one archive of sources. The same sources always give the same bytes."""

from __future__ import annotations

import fcntl
import importlib.metadata
import importlib.util
import io
import zipfile
from collections.abc import Callable
from pathlib import Path

from ansible import constants

from ..module_utils.errors import JobwardenError

LOGIC = Path(__file__).parents[1] / "module_utils"
# The standard library's own zipapp would drop the exit status.
_MAIN = b"import sys\n\nfrom jobwarden.cli.entry import main\n\nsys.exit(main())\n"


def build(logic: Path = LOGIC) -> bytes:
    files = {"__main__.py": _MAIN, "jobwarden/__init__.py": b"", **_sources(logic, "jobwarden"), **_jmespath()}
    archive = io.BytesIO()
    # Stored, because deflating differs between builds of zlib and slows every start.
    with zipfile.ZipFile(archive, "w") as zipped:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            zipped.writestr(entry, files[name])
    return archive.getvalue()


def once(name: str, make: Callable[[], bytes]) -> bytes:
    """What `make` gives, made once in a run of Ansible, though each host's task is a process of its own."""
    with open(Path(constants.DEFAULT_LOCAL_TMP, f"jobwarden-{name}"), "a+b") as kept:
        fcntl.flock(kept, fcntl.LOCK_EX)
        if not kept.seek(0, io.SEEK_END):
            kept.write(make())
        kept.seek(0)
        return kept.read()


def _sources(directory: Path, package: str) -> dict[str, bytes]:
    return {f"{package}/{path.relative_to(directory)}": path.read_bytes() for path in directory.rglob("*.py")}


def _jmespath() -> dict[str, bytes]:
    """The controller's copy, with its licence."""
    spec = importlib.util.find_spec("jmespath")
    if not (spec and spec.origin):
        raise JobwardenError("the zipapp includes jmespath, which Ansible's Python lacks; run pip install jmespath")
    licences = [file for file in importlib.metadata.files("jmespath") or () if file.name.startswith("LICENSE")]
    notices = {f"jmespath/{file.name}": file.read_binary() for file in licences if Path(str(file.locate())).exists()}
    return {**_sources(Path(spec.origin).parent, "jmespath"), **notices}
