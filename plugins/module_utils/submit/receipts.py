# SPDX-License-Identifier: GPL-3.0-or-later
"""What we keep of a submitted job, and what its script notes: enough to say how it ended without accounting."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..errors import JobwardenError
from ..node import storage
from ..schedulers.base import Ending, Outcome, parse_tasks
from ..schedulers.dialect import Files
from .script import STATUS_VERSION

VERSION = 1
_STOPPED_FROM = 124  # the exit status of timeout; those of signals are higher


class Receipt(NamedTuple):
    job: str  # empty until the scheduler has answered
    name: str
    run_dir: str
    stem: str
    uid: int
    submitted: float
    walltime: int = 0
    tasks: str = ""  # of an array

    @property
    def files(self) -> Files:
        return Files(self.run_dir, self.stem)

    def indices(self) -> list[int | None]:
        """Those of the array, or a single None."""
        return [task for span in parse_tasks(self.tasks) for task in span] if self.tasks else [None]

    def note(self, task: int | None) -> dict[str, Any] | None:
        """What the job's script last wrote, or None if there is nothing. The file is a user's, and may be anything."""
        path = self.files.path("status") + ("" if task is None else f".{task}")
        try:
            with _as_user(self.uid), open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                note = json.loads(file.read(1000))
        except (OSError, ValueError, TypeError):
            return None
        return note if isinstance(note, dict) and note.get("version") == STATUS_VERSION else None

    def is_in_sight(self) -> bool:
        """Whether a note would be seen if there were one."""
        with _as_user(self.uid):
            return os.path.exists(self.files.path("sh"))

    def ending(self, task: int | None) -> Ending | None:
        """For a task that has left the queue. None if it never started."""
        note = self.note(task)
        if note is None:
            return None
        # Somebody may have submitted the script again, and an earlier job may have had the same files.
        ours, writer = (re.match(r"\d+", str(text)) for text in (self.job, note.get("job")))
        if ours and writer and ours[0] != writer[0]:
            return Ending(Outcome.UNKNOWN)
        status, seconds = note.get("exit_status"), note.get("seconds")
        if not isinstance(status, int) or not isinstance(seconds, int):
            return Ending(Outcome.KILLED)
        # Schedulers round a limit up or extend it, so a command that failed by itself afterwards has not timed out.
        if (status >= _STOPPED_FROM or (status and note.get("stopped"))) and 0 < self.walltime <= seconds:
            return Ending(Outcome.TIMEOUT, status)
        return Ending(Outcome.CANCELLED, status) if note.get("stopped") else Ending.of(status)


@contextlib.contextmanager
def _as_user(uid: int) -> Iterator[None]:
    """Root has no rights on a squashed home."""
    switch = os.geteuid() == 0 and uid != 0
    if switch:
        os.seteuid(uid)
    try:
        yield
    finally:
        if switch:
            os.seteuid(0)


def keep(scheduler: str, number: str, receipt: Receipt) -> None:
    directory = storage.state_directory("submitted", scheduler)
    try:
        storage.make_directory(directory)
        # Not synced: losing one to a crash costs only the exit status, and a list of jobs would wait for each.
        with open(os.path.join(directory, f"{number}.json"), "w") as file:
            json.dump({"version": VERSION, **receipt._asdict()}, file)
    except OSError as error:
        raise JobwardenError(f"{directory} cannot be written: {error.strerror}") from None


def find(scheduler: str, number: str) -> Receipt | None:
    try:
        with open(storage.state_directory("submitted", scheduler, f"{number}.json")) as file:
            fields = json.load(file)
            # Anyone may have made the directory in /var/tmp before its owner did.
            ours = os.fstat(file.fileno()).st_uid == os.geteuid()
        return Receipt(**fields) if ours and fields.pop("version") == VERSION else None
    except (OSError, ValueError, TypeError, KeyError):
        return None
