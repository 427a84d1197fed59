# SPDX-License-Identifier: GPL-3.0-or-later
"""The tools role's work on one host.

Each release is a directory that never changes. Everything else is a link through `current`, so one rename upgrades
all of it, and a command that is running keeps the release that it started with.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import io
import json
import marshal
import os
import shutil
import subprocess
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import JobwardenError
from .files import Step, beside, carry_out, diff_of, write

VERSION = 1
RECORD = "/etc/jobwarden/installed.json"
HOME = "lib/jobwarden"
DIGEST = "digest"  # a file in each release, which tells the controller whether to send its sources
# Where each part of a command goes, below the prefix.
PLACES = {
    "run": "bin/{}",
    "man": "share/man/man1/{}.1",
    "bash": "share/bash-completion/completions/{}",
    "zsh": "share/zsh/site-functions/_{}",
}
SET_ASIDE = ".before-jobwarden"
OLD_RELEASES_KEPT = 2
# The `installation` module's. Its action needs them too.
OPTIONS: dict[str, dict[str, Any]] = {
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "prefix": {"type": "path", "default": "/usr/local"},
    "python": {"type": "str", "default": "auto"},
    "commands": {"type": "list", "elements": "str", "default": ["jobwarden"]},
    "replace": {"type": "list", "elements": "str", "default": []},
    "files": {"type": "dict", "default": {}},
    "protections": {"type": "list", "elements": "dict", "default": []},
    "digest": {"type": "str"},
    "archive": {"type": "str", "no_log": True},
}

_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_UNCHECKED_HASH = b"\1\0\0\0"
_LAUNCHER = """#!{python} -IS
import sys
sys.path.insert(0, {archive!r})
from jobwarden.cli.entry import main
sys.exit(main())
"""
# This imports every command from the new archive, so a release that cannot start is never switched to.
_MANUALS = """import json, sys
sys.path.insert(0, sys.argv[1])
from jobwarden.cli import manuals
json.dump({command: manuals.files(command) for command in sys.argv[2:]}, sys.stdout)
"""


class Request(NamedTuple):
    present: bool
    prefix: str
    python: str
    digest: str  # of the zipapp's sources
    commands: Sequence[str]
    replace: Sequence[str]  # the commands and files that may displace somebody else's
    files: Mapping[str, str]  # settings and profiles: the text of each path
    record: str = RECORD  # the file that lists what we have installed


def install(request: Request, archive: bytes | None, dry_run: bool) -> dict[str, Any]:
    """Install, upgrade or remove. If the release must be built and no archive came, only say `needs_archive`."""
    installation = Installation(request, archive)
    if objections := list(installation.objections()):
        raise JobwardenError(" ".join([*objections, "Nothing was changed."]))
    if installation.needs_build and not (archive or dry_run):
        return {"changed": False, "needs_archive": True}
    return carry_out(list(installation.steps()), dry_run)


class Installation:
    """What one host has, against what it should have."""

    def __init__(self, request: Request, archive: bytes | None) -> None:
        self.request, self.archive = request, archive
        self.prefix = Path(request.prefix)
        self.home = self.prefix / HOME
        build = request.digest, request.python, importlib.util.MAGIC_NUMBER, str(self.home), sorted(request.commands)
        self.release = self.home / _sha256(repr(build).encode())[:16]
        self.needs_build = request.present and not _is_intact(self.release)
        self.record = Path(request.record)
        self.owned = _recorded(self.record)
        self.files = {Path(path): text for path, text in request.files.items() if request.present}
        self.links = {
            self.prefix / place.format(command): self.home
            / "current"
            / (kind if kind == "run" else f"{command}.{kind}")
            for command in (request.commands if request.present else ())
            for kind, place in PLACES.items()
        }

    # Decide

    def objections(self) -> Iterator[str]:
        """What is in the way, and is not ours to displace."""
        replace = self.request.replace
        path = _search_path() if self.links else []
        for command in self.request.commands if self.request.present else ():
            places = [self.prefix / place.format(command) for place in PLACES.values()]
            others = [place for place in places if os.path.lexists(place) and not _is_our_link(place)]
            others += [place for directory in path if _is_foreign_program(place := Path(directory, command))]
            if others and command not in replace:
                yield f"{others[0]} is not jobwarden's. Leave {command} out, or name it in tools_replace."
        for file in self.files:
            if self._is_foreign_file(file) and file.name not in replace:
                yield f"{file} was not written by this role. Move it into the inventory and name it in tools_replace."

    def _is_foreign_file(self, path: Path) -> bool:
        return os.path.lexists(path) and path not in self.owned["files"]

    def steps(self) -> Iterator[Step]:
        """In an order that leaves working commands wherever it stops."""
        if self.needs_build:
            yield Step(f"build {self.release}", self._build)
        if self.request.present and _target(self.home / "current") != Path(self.release.name):
            yield Step(f"switch to {self.release}", self._switch)
        for path, text in self.files.items():
            if self._is_foreign_file(path) or not _holds(path, text):
                yield Step(f"write {path}", partial(self._place_file, path, text), diff_of(path, text))
        for path, target in self.links.items():
            if _target(path) != target or path not in self.owned["links"]:
                yield Step(f"link {path}", partial(self._place_link, path, target))
        yield from self._removals()

    def _removals(self) -> Iterator[Step]:
        for kind, wanted in (("links", self.links), ("files", self.files)):
            for path in sorted(self.owned[kind] - wanted.keys()):
                yield Step(f"remove {path}", partial(self._withdraw, kind, path))
        for home in sorted(self.owned["homes"] - ({self.home} if self.request.present else set())):
            yield Step(f"remove {home}", partial(self._withdraw, "homes", home))
        if not self.request.present and self.record.exists():
            yield Step(f"remove {self.record}", self._leave)

    # Act

    def _build(self) -> None:
        self._own("homes", self.home)
        self._make_directory(self.home)
        draft = beside(self.release)
        draft.mkdir()
        try:
            self._fill(draft)
            if not _is_intact(self.release):  # on a shared prefix, another host may have been quicker
                shutil.rmtree(self.release, ignore_errors=True)
                draft.rename(self.release)
        except OSError:
            if not _is_intact(self.release):
                raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _fill(self, draft: Path) -> None:
        python, archive = self.request.python, draft / "jobwarden.pyz"
        write(archive, f"#!{python} -IS\n".encode() + compiled(self.archive or b""), 0o755)
        launcher = _LAUNCHER.format(python=python, archive=str(self.release / archive.name))
        write(draft / "run", launcher.encode(), 0o755)
        argv = [python, "-IS", "-c", _MANUALS, str(archive), *self.request.commands]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode:
            raise JobwardenError(f"it does not start: {''.join(done.stderr.splitlines()[-1:])}")
        for command, texts in json.loads(done.stdout).items():
            for kind, text in texts.items():
                write(draft / f"{command}.{kind}", text.encode())
        write(draft / DIGEST, f"{self.request.digest}\n".encode())
        write(draft / "checksum", _checksum(draft).encode())

    def _switch(self) -> None:
        self._own("homes", self.home)
        _link(self.home / "current", Path(self.release.name))
        os.utime(self.release)
        releases = sorted(self.home.glob("[0-9a-f]" * len(self.release.name)), key=os.path.getmtime)
        for old in [release for release in releases if release != self.release][:-OLD_RELEASES_KEPT]:
            shutil.rmtree(old, ignore_errors=True)

    def _place_file(self, path: Path, text: str) -> None:
        if self._is_foreign_file(path):
            _set_aside(path)
        self._own("files", path)
        self._make_directory(path.parent)
        write(path, text.encode())

    def _place_link(self, path: Path, target: Path) -> None:
        if os.path.lexists(path) and not _is_our_link(path):
            _set_aside(path)
        # All that are free at once: each save of the list waits for the disk.
        self._own("links", path, *(link for link in self.links if not os.path.lexists(link)))
        self._make_directory(path.parent)
        _link(path, target)

    def _withdraw(self, kind: str, path: Path) -> None:
        with contextlib.suppress(FileNotFoundError):
            if kind == "homes":
                shutil.rmtree(path)
            elif kind == "files" or _is_our_link(path):  # a command that has taken our link's place since then stays
                path.unlink()
        with contextlib.suppress(FileNotFoundError):
            if not os.path.lexists(path):
                os.rename(f"{path}{SET_ASIDE}", path)
        self.owned[kind].discard(path)
        self._save()

    def _leave(self) -> None:
        self.record.unlink()
        for directory in sorted({*self.owned["made"], self.record.parent}, reverse=True):
            with contextlib.suppress(OSError):  # it has something of somebody else's
                directory.rmdir()

    def _make_directory(self, path: Path) -> None:
        self._own("made", *(each for each in (path, *path.parents) if not each.exists()))
        path.mkdir(parents=True, exist_ok=True)

    def _own(self, kind: str, *paths: Path) -> None:
        """Called before a path is made, so that an interrupted run leaves nothing unaccounted for."""
        if not self.owned[kind].issuperset(paths):
            self.owned[kind].update(paths)
            self._save()

    def _save(self) -> None:
        listed = {kind: sorted(map(str, paths)) for kind, paths in self.owned.items()}
        self.record.parent.mkdir(parents=True, exist_ok=True)
        write(self.record, json.dumps({"version": VERSION, **listed}, indent=2).encode())


def _recorded(record: Path) -> dict[str, set[Path]]:
    """Our links, files and homes of releases, and the directories that we made for them."""
    kinds = "links", "files", "homes", "made"
    if not record.exists():
        return {kind: set() for kind in kinds}
    with contextlib.suppress(ValueError, LookupError, TypeError):
        listed = json.loads(record.read_text())
        if listed["version"] == VERSION:
            return {kind: set(map(Path, listed[kind])) for kind in kinds}
    raise JobwardenError(f"{record} is damaged or from a later jobwarden. Deploy with that one, or remove the file.")


def compiled(archive: bytes) -> bytes:
    """The archive, with this Python's bytecode beside each source. Nodes with another Python are sent the source."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive)) as old, zipfile.ZipFile(result, "w") as new:
        if "__main__.pyc" in old.namelist() and old.read("__main__.pyc").startswith(importlib.util.MAGIC_NUMBER):
            return archive
        for entry in old.infolist():
            name, source = entry.filename, old.read(entry)
            if not name.endswith(".pyc"):
                new.writestr(entry, source)
            if name.endswith(".py"):
                header = importlib.util.MAGIC_NUMBER + _UNCHECKED_HASH + importlib.util.source_hash(source)
                code = compile(source, name, "exec", dont_inherit=True, optimize=0)
                new.writestr(zipfile.ZipInfo(f"{name}c"), header + marshal.dumps(code))
    return result.getvalue()


def _search_path() -> list[str]:
    """Where commands are found here. A login adds the directories of schedulers and site software."""
    login = ""
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        argv = ["/bin/sh", "-lc", 'printf "\\n%s" "$PATH"']
        said = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=10).stdout
        login = os.fsdecode(said).rpartition("\n")[2]
    return [place for place in f"{os.environ.get('PATH', '')}:{login}:{_SYSTEM_PATH}".split(":") if place[:1] == "/"]


def _is_foreign_program(path: Path) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.X_OK) or _is_our_link(path):
        return False
    with path.open("rb") as file:  # our wheel's commands are the same commands
        return b"ansible_collections.jobwarden.hpc" not in file.read(1024)


def _is_our_link(path: Path) -> bool:
    return f"/{HOME}/current/" in str(_target(path))


def _target(path: Path) -> Path | None:
    return Path(os.readlink(path)) if path.is_symlink() else None


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_bytes() == text.encode() and path.stat().st_mode & 0o777 == 0o644


def _is_intact(release: Path) -> bool:
    return release.is_dir() and _holds(release / "checksum", _checksum(release))


def _checksum(release: Path) -> str:
    return _sha256(b"".join(file.read_bytes() for file in sorted(release.iterdir()) if file.name != "checksum"))


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _set_aside(path: Path) -> None:
    kept = f"{path}{SET_ASIDE}"
    if os.path.lexists(kept):
        raise JobwardenError(f"{path} cannot be set aside, because {kept} exists. Remove one of them.")
    path.rename(kept)


def _link(path: Path, target: Path) -> None:
    draft = beside(path)
    draft.symlink_to(target)
    draft.replace(path)
