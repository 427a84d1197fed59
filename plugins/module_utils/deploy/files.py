# SPDX-License-Identifier: GPL-3.0-or-later
"""Root's files and directories on one host, made as they should be in one visit."""

from __future__ import annotations

import hashlib
import os
import shlex
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import JobwardenError

# The `host_files` module's. Its action needs them too.
OPTIONS: dict[str, dict[str, Any]] = {
    "files": {
        "type": "list",
        "elements": "dict",
        "default": [],
        "options": {
            "path": {"type": "path", "required": True},
            "state": {"type": "str", "choices": ["file", "directory", "absent"], "default": "file"},
            "content": {"type": "str"},
            "mode": {"type": "str", "default": "0644"},
            "only_if": {"type": "path"},
            "otherwise": {"type": "str"},
        },
    },
    "command": {"type": "path"},
    "mounted": {"type": "path"},
}


class Wanted(NamedTuple):
    path: str
    state: str = "file"
    content: str | None = None  # None keeps what a file holds
    mode: str = "0644"
    only_if: str | None = None  # a path without which this entry is passed over
    otherwise: str | None = None  # what the admin is told then


class Step(NamedTuple):
    """One change to a host."""

    what: str
    do: Callable[[], object]
    diff: dict[str, str] | None = None


def ensure(files: Sequence[Wanted], command: str | None, mounted: str | None, dry_run: bool) -> dict[str, Any]:
    """Make the files as wanted, in their order. `command` is the jobwarden that they call."""
    if mounted and not os.path.isdir(mounted):
        raise JobwardenError(f"{mounted} is not a directory. Mount the shared file system and create it.")
    if command and not (dry_run or os.path.exists(command)):  # a dry run has not installed it
        raise JobwardenError(f"{command} is not installed. Apply the role jobwarden.hpc.tools first.")
    passed_over = [file for file in files if file.only_if and not os.path.exists(file.only_if)]
    steps = [step for file in files if file not in passed_over for step in steps_for(file)]
    return {**carry_out(steps, dry_run), "advice": [file.otherwise for file in passed_over if file.otherwise]}


def shell_test(files: Sequence[Wanted], command: str | None, mounted: str | None) -> str:
    """One line of shell that succeeds only if `ensure` has nothing to do or to say. It is far quicker than a module."""
    tests = [f"test -e {shlex.quote(path)}" for path in (command, *(file.only_if for file in files)) if path]
    if mounted:
        tests.append(f"test -d {shlex.quote(mounted)}")
    for file in files:
        path = shlex.quote(file.path)
        if file.state == "absent":
            tests.append(f'test -z "$(stat -c %u {path})"')
            continue
        tests.append(f"test -{'d' if file.state == 'directory' else 'f'} {path}")
        tests.append(f'test "$(stat -Lc %u:%a {path})" = 0:{int(file.mode, 8):o}')
        if file.content is not None:
            tests.append(f'test "$(sha256sum <{path})" = "{hashlib.sha256(file.content.encode()).hexdigest()}  -"')
        if _is_program(file):
            tests.append(f"test -x {path}")
    return " && ".join(tests) or "true"


def carry_out(steps: Iterable[Step], dry_run: bool) -> dict[str, Any]:
    """A module's result. If a step fails, the result still lists those before it."""
    done: list[Step] = []
    failure = {}
    os.umask(0o022)
    for step in steps:
        try:
            if not dry_run:
                step.do()
        except (JobwardenError, OSError) as error:
            failure = {"failed": True, "msg": f"Could not {step.what}: {error}"}
            break
        done.append(step)
    diffs = [step.diff or {"prepared": f"{step.what}\n"} for step in done]
    return {"changed": bool(done), "changes": [step.what for step in done], "diff": diffs, **failure}


def steps_for(file: Wanted) -> Iterator[Step]:
    """What it takes to make one path as wanted."""
    path, mode = Path(file.path), int(file.mode, 8)
    if file.state == "absent":
        if os.path.lexists(path):
            yield Step(f"remove {path}", path.unlink)
    elif file.state == "directory" and not path.is_dir():
        yield Step(f"make {path}", partial(_make_directory, path, mode))
    elif file.state == "file" and not _holds(path, file.content):
        text = file.content or ""
        yield Step(f"write {path}", partial(write, path, text.encode(), mode), diff_of(path, text))
    elif (path.stat().st_uid, stat.S_IMODE(path.stat().st_mode)) != (0, mode):
        yield Step(f"give {path} to root with mode {file.mode}", partial(_give_to_root, path, mode))
    if _is_program(file) and _forbids_programs(path):
        raise JobwardenError(f"{path} could not be run, because its file system is mounted noexec.")


def diff_of(path: Path, text: str) -> dict[str, str]:
    """What --diff shows when a file gets this text."""
    before = path.read_text(errors="replace") if path.is_file() else ""
    return {"before_header": str(path), "before": before, "after_header": str(path), "after": text}


def write(path: Path, data: bytes, mode: int = 0o644, like: os.stat_result | None = None) -> None:
    """Replace a file, all or nothing. With `like`, it gets that file's owner and group."""
    draft = beside(path)
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
            file.flush()
            if like:
                os.fchown(file.fileno(), like.st_uid, like.st_gid)
            os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def beside(path: Path) -> Path:
    """A name for a draft, from which one rename makes `path`."""
    return path.with_name(f".{path.name}.{os.urandom(6).hex()}")


def _holds(path: Path, content: str | None) -> bool:
    return path.is_file() and (content is None or path.read_bytes() == content.encode())


def _is_program(file: Wanted) -> bool:
    return file.state == "file" and bool(int(file.mode, 8) & stat.S_IXUSR)


def _forbids_programs(path: Path) -> bool:
    directory = next(parent for parent in path.parents if parent.exists())
    return bool(os.statvfs(directory).f_flag & os.ST_NOEXEC)


def _make_directory(path: Path, mode: int) -> None:
    path.mkdir(parents=True, exist_ok=True)
    _give_to_root(path, mode)


def _give_to_root(path: Path, mode: int) -> None:
    os.chown(path, 0, -1)
    path.chmod(mode)
