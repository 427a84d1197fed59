# SPDX-License-Identifier: GPL-3.0-or-later
"""Where state and logs live on this host, and how to write them so that a crash loses nothing."""

from __future__ import annotations

import contextlib
import os
import stat

from ..errors import JobwardenError, UsageError
from . import settings

# Homes are often root-squashed, and an ordinary user cannot write to /var/lib.
USER_DIRECTORIES = "/var/tmp/jobwarden-"


def state_directory(*below: str) -> str:
    """The caller's directory for state. It may not exist yet."""
    return os.path.join(_base("state_dir"), *below)


def log_directory() -> str:
    """The caller's directory for logs. It may not exist yet."""
    return _base("log_dir")


def is_paused() -> bool:
    """Whether this host's pause file stops everything that ends processes unasked."""
    return os.path.lexists(settings.load()["pause_file"])


def _base(setting: str) -> str:
    uid = os.geteuid()
    return str(settings.load()[setting]) if uid == 0 else f"{USER_DIRECTORIES}{uid}"


def make_directory(path: str) -> None:
    """Create a directory that `state_directory` or `log_directory` named."""
    uid = os.geteuid()
    if uid != 0:
        base = f"{USER_DIRECTORIES}{uid}"
        os.makedirs(base, mode=0o700, exist_ok=True)
        status = os.lstat(base)
        if not stat.S_ISDIR(status.st_mode) or status.st_uid != uid or status.st_mode & 0o022:
            raise JobwardenError(f"{base} is not a private directory of yours; remove it or ask root to")
    os.makedirs(path, mode=0o700, exist_ok=True)


def write_atomically(path: str, text: str, mode: int = 0o600) -> None:
    """Replace a file, all or nothing, and return once it is on disk."""
    directory, name = os.path.split(os.path.abspath(path))
    temporary = os.path.join(directory, f".{name}.{os.urandom(6).hex()}")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise JobwardenError(f"{path} cannot be written: {error.strerror}") from None


def save(path: str, text: str, mode: int = 0o666) -> None:
    """Write a file that a person named. Readers never see half of it; a device or a pipe is simply written to."""
    path = os.path.expanduser(path)
    if os.path.isfile(path) or not os.path.exists(path):
        return write_atomically(os.path.realpath(path), text, mode)
    try:
        with open(path, "w", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise JobwardenError(f"{path} cannot be written: {error.strerror}") from None
    return None


def check_destination(path: str) -> None:
    """Refuse, before anything is done, a path that `save` could not write."""
    path = os.path.expanduser(path)
    directory = os.path.dirname(os.path.realpath(path))
    if os.path.isdir(path):
        raise UsageError(f"{path} is a directory; name a file")
    if (os.path.isfile(path) or not os.path.exists(path)) and not os.access(directory, os.W_OK):
        raise UsageError(f"{path} cannot be written: {directory} is missing or not writable")
