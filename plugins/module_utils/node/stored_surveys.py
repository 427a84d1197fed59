# SPDX-License-Identifier: GPL-3.0-or-later
"""Surveys stored on the head, so that another run can finish a cleanup after the job and its links are gone."""

from __future__ import annotations

import contextlib
import glob
import json
import math
import os
import re
import stat
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..decide import links as link_text
from ..decide import offers
from ..decide.evidence import Known
from ..decide.verdicts import Target
from ..errors import JobwardenError
from . import storage

VERSION = 1
DIRECTORY = "surveys"
# Job ids come round again, so a record must not outlive its use by much.
KEEP_FINISHED = 3600
KEEP_UNFINISHED = 30 * 86400
_LARGEST = 1 << 28


class Record(NamedTuple):
    scheduler: str
    clusters: Sequence[str]
    selector: str
    number: str
    targets: Sequence[Target]
    hosts: Sequence[str]
    links: offers.Links
    known: Mapping[str, Sequence[Known]]
    files: Mapping[str, Sequence[tuple[int, str]]]
    name: str = ""  # of its file, if the caller stored it; a record from anyone else has none
    finished: bool = False

    def encode(self) -> dict[str, Any]:
        # JSON has no infinity, and these two mean nothing once the run that stored them is over.
        targets = [t._replace(earliest=max(t.earliest, 0), latest=0, deleted=False) for t in self.targets]
        fields = self._replace(targets=targets)._asdict()
        return {"version": VERSION, **{key: fields[key] for key in self._fields[:-2]}}

    @classmethod
    def decode(cls, data: Mapping[str, Any], author: int, name: str, finished: bool) -> Record:
        """What a record says about anyone but its author counts only if root wrote it."""
        if data["version"] != VERSION:
            raise ValueError(f"its format is version {data['version']}")

        def ours(uid: int | None) -> bool:
            return author in (0, uid)

        targets = [Target.decode(target)._replace(latest=math.inf) for target in data["targets"]]
        links = offers.decode({link: some for link, some in data["links"].items() if ours(link_text.owner(link))})
        known = {host: [k for k in map(Known.decode, rows) if ours(k.uid)] for host, rows in data["known"].items()}
        files = {host: [(int(u), str(p)) for u, p in rows if ours(int(u))] for host, rows in data["files"].items()}
        return cls(
            str(data["scheduler"]),
            list(map(str, data["clusters"])),
            str(data["selector"]),
            str(data["number"]),
            [target for target in targets if name and ours(target.uid)],
            list(map(str, data["hosts"])) if name else [],
            links,
            known,
            files,
            name,
            finished,
        )

    @property
    def uids(self) -> set[int | None]:
        """Everyone that it speaks of."""
        return {
            *(target.uid for target in self.targets),
            *map(link_text.owner, self.links),
            *(entry.uid for entries in self.known.values() for entry in entries),
            *(uid for files in self.files.values() for uid, _ in files),
        }


# The rest runs on the head.


def store(records: Sequence[Mapping[str, Any]], finish: Sequence[str] = ()) -> list[str]:
    """Write records to disk and return their names; and mark those named in `finish`."""
    directory = storage.state_directory(DIRECTORY)
    try:
        storage.make_directory(directory)
    except OSError as error:
        raise JobwardenError(f"{directory} cannot be created: {error.strerror}") from None
    names = [f"{_prefix(record['scheduler'], record['number'])}{os.urandom(6).hex()}.json" for record in records]
    for name, record in zip(names, records):
        storage.write_atomically(os.path.join(directory, name), json.dumps(record, allow_nan=False))
    for name in finish:
        with contextlib.suppress(FileNotFoundError):  # another cleanup finished it
            path = os.path.join(directory, os.path.basename(name))
            os.utime(path)
            os.rename(path, path.removesuffix(".json") + ".finished")
    for entry in os.scandir(directory):
        with contextlib.suppress(OSError):
            if _has_expired(entry.name, entry.stat()):
                os.unlink(entry.path)
    return names


def recall(scheduler: str, numbers: Sequence[str] | None) -> list[tuple[str, int, bool, str]]:
    """The path, author, whether it is the caller's, and text of each record of these jobs, or of all jobs."""
    prefixes = tuple(_prefix(scheduler, number) for number in numbers) if numbers is not None else (f"{scheduler}~",)
    own = storage.state_directory(DIRECTORY)
    others = glob.glob(f"{storage.USER_DIRECTORIES}*/{DIRECTORY}") if os.geteuid() == 0 else []
    found = []
    for directory in (own, *others):
        with contextlib.suppress(OSError):
            for name in sorted(name for name in os.listdir(directory) if name.startswith(prefixes)):
                path = os.path.join(directory, name)
                if opened := _read(path):
                    author, text = opened
                    is_own = directory == own and author == os.geteuid()
                    # A user can link to root's files, but must not be believed as root.
                    if is_own or author != 0:
                        found.append((path, author, is_own, text))
    return found


def _read(path: str) -> tuple[int, str] | None:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), errors="replace") as file:
            status = os.fstat(file.fileno())
            usable = stat.S_ISREG(status.st_mode) and status.st_size < _LARGEST and not _has_expired(path, status)
            return (status.st_uid, file.read(_LARGEST)) if usable else None
    except OSError:
        return None


def _has_expired(name: str, status: os.stat_result) -> bool:
    return time.time() - status.st_mtime > (KEEP_FINISHED if name.endswith(".finished") else KEEP_UNFINISHED)


def _prefix(scheduler: str, number: str) -> str:
    return f"{scheduler}~{re.sub(r'[^A-Za-z0-9.-]', '_', number)[:100]}~"
