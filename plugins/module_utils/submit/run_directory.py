# SPDX-License-Identifier: GPL-3.0-or-later
"""A job's own directory. Unless a job comes of it, all that was made is removed again."""

from __future__ import annotations

import contextlib
import itertools
import os
import time
from collections.abc import Iterator

from ..errors import JobwardenError
from ..schedulers.description import Description
from ..schedulers.dialect import Files, UncertainError


def stamped(job: Description) -> str:
    return f"{job.name}.{job.processes}.{time.strftime('%Yy%mm%dd-%Hh%Mm%Ss')}"


class RunDirectory:
    """A context manager. With no `name`, the job shares `parent` with whatever is there."""

    def __init__(self, parent: str, name: str | None) -> None:
        self.parent, self.name = parent, name
        self.files = Files(parent)
        self._made: list[str] = []

    def __enter__(self) -> RunDirectory:
        with self._undone_on_failure():
            self.make(self.parent)
            self.files = self._own_directory(self.name) if self.name else self._own_stem()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # After a lost reply or an interrupt there may be a job, and it needs its directory.
        if isinstance(error, (JobwardenError, OSError)) and not isinstance(error, UncertainError):
            with self._undone_on_failure():
                raise error

    def make(self, path: str) -> None:
        """A directory and its missing parents."""
        if not os.path.isdir(path):
            self.make(os.path.dirname(path))
            with contextlib.suppress(FileExistsError):  # another submission was quicker
                os.mkdir(path)
                self._made.append(path)

    def write(self, name: str, data: bytes, mode: int = 0o666) -> None:
        """Add to a file of the run directory."""
        path = os.path.join(self.files.directory, name)
        if not os.path.lexists(path):
            self._made.append(path)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, mode), "wb") as file:
            file.write(data)

    def _own_directory(self, name: str) -> Files:
        while True:
            path = os.path.join(self.parent, name)
            try:
                os.mkdir(path)
            except FileExistsError:
                name = f"{self.name}.{os.urandom(3).hex()}"
            else:
                self._made.append(path)
                return Files(path)

    def _own_stem(self) -> Files:
        """job.sh, or job.2.sh beside an earlier job's."""
        for number in itertools.count(1):
            files = Files(self.parent, "job" if number == 1 else f"job.{number}")
            if os.path.lexists(files.path("status")):  # it would pass for ours
                continue
            with contextlib.suppress(FileExistsError):
                os.close(os.open(files.path("sh"), os.O_CREAT | os.O_EXCL, 0o777))
                self._made.append(files.path("sh"))
                break
        return files

    @contextlib.contextmanager
    def _undone_on_failure(self) -> Iterator[None]:
        try:
            yield
        except (JobwardenError, OSError) as error:
            for path in reversed(self._made):
                with contextlib.suppress(OSError):  # a parent that another job has moved into stays
                    (os.rmdir if os.path.isdir(path) else os.unlink)(path)
            if isinstance(error, OSError):
                raise JobwardenError(f"{error.filename or self.parent}: {error.strerror}") from None
            raise
