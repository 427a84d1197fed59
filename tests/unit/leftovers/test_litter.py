import ctypes
import mmap
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.snapshot import Process, Snapshot
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import mpi_files, sysv


@pytest.fixture
def session():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as place:
        directory = Path(place, "ompi.node1.2001/jf.1")
        (directory / "0").mkdir(parents=True)
        (directory / "0/data").write_text("x")
        yield directory


def remove(path, uid=None, alive=()):
    owner = os.geteuid() if uid is None else uid
    return [result for _, _, result in mpi_files.remove([(owner, str(path))], Snapshot(alive))]


def test_session_directory_goes_and_what_its_links_point_at_stays(session):
    precious = session.parent / "precious"
    precious.mkdir()
    (precious / "thesis").write_text("x")
    (session / "link").symlink_to(precious)
    assert remove(session) == ["removed"]
    assert [path.name for path in session.parent.rglob("*")] == ["precious", "thesis"]


@pytest.mark.parametrize("path", ["..", "../jf.1/..", "0", "../../ompi.node1.2001/jf.1"])
def test_only_an_mpis_own_names_are_removed(session, path):
    assert remove(f"{session}/{path}") == []
    assert (session / "0/data").exists()


def test_nothing_is_removed_through_a_link(session):
    (session.parent / "jf.2").symlink_to(session)
    (session.parents[1] / "ompi.link").symlink_to(session.parent)
    assert remove(session.parent / "jf.2") == ["kept: it is a link"]
    assert remove(session.parents[1] / "ompi.link/jf.1") == ["kept: its path goes through a link"]
    assert (session / "0/data").exists()


def test_file_that_a_live_process_has_open_mapped_or_named_is_kept(session):
    kept = ["kept: a live process uses it"]
    with open(session / "0/data", "r+b") as file:
        assert remove(session) == kept
        mapping = mmap.mmap(file.fileno(), 1)
    with mapping:
        assert remove(session) == kept
    assert remove(session, alive=[Process(9, 1, 9, 2001, 0, "S", "rank", files=[str(session)])]) == kept
    assert remove(session) == ["removed"]


def test_someone_elses_file_is_kept(session):
    session.parents[1].chmod(0o777)
    session.parent.chmod(0o777)
    assert remove(session, uid=os.geteuid() + 2001)[0].startswith("kept")
    assert (session / "0/data").exists()


def test_network_file_systems_are_not_touched(session, monkeypatch):
    monkeypatch.setattr(mpi_files, "_mounts", lambda: {"/": "ext4", str(session.parent): "nfs4"})
    assert remove(session) == []
    assert session.exists()


def test_lams_segment_stays_while_it_is_attached_or_named_or_if_its_id_is_now_anothers(session):
    libc = ctypes.CDLL(None)
    libc.shmat.restype = ctypes.c_void_p
    segment = libc.shmget(0, 4096, 0o600)
    try:
        address = ctypes.c_void_p(libc.shmat(segment, None, 0))
        assert libc.madvise(address, 4096, mmap.MADV_DONTFORK) == 0  # the remover is a fork of this process
        directory = session.parents[1] / "lam-alice@node1"
        directory.mkdir()
        (directory / "lam-registry").write_text(f"m {segment}\n")
        entry = sysv.listed(os.geteuid(), str(directory))
        assert sysv.listed(os.geteuid() + 1, str(directory)) == ""
        assert remove(entry) == ["kept: a live process uses it"]
        libc.shmdt(address)
        daemon = Process(9, 1, 9, 2001, 0, "S", "lamd", files=[f"{entry},s1@1"])
        assert remove(entry, alive=[daemon]) == ["kept: a live process uses it"]
        assert remove(f"sysv:m{segment}@1") == []
        with mock.patch.dict(sys.modules, ctypes=None):
            assert remove(entry) == ["kept: this host's Python has no ctypes"]
        with mock.patch.object(ctypes, "CDLL"):  # a call that does nothing
            assert remove(entry)[0].startswith("kept: ")
        assert remove(entry) == ["removed"]
        assert str(segment) not in [row.split()[1] for row in Path("/proc/sysvipc/shm").read_text().splitlines()]
    finally:
        libc.shmctl(segment, 0, None)
