"""The hosts' turns in a recap, on the file systems that a home directory may be on."""

import errno
import fcntl
import time

import pytest
from ansible_collections.jobwarden.hpc.plugins.action import recap


def without_locks(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")


# NFS turns flock into a lock on all of a file's bytes, which needs a descriptor that is open in the right way.
@pytest.mark.parametrize("flock", [fcntl.lockf, without_locks], ids=["NFS", "no locks"])
def test_recap_neither_fails_nor_waits(monkeypatch, tmp_path, flock):
    monkeypatch.setattr(recap.constants, "DEFAULT_LOCAL_TMP", str(tmp_path))
    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("it waited"))
    recap._take_turn({"time": 1, "answer": []}, others=1)
    recap._take_turn({"time": 1, "answer": ["Ended 1 process."]}, others=1)
