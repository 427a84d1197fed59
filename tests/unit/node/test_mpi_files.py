import ctypes
import mmap
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide import codec
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.mpi import files
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.snapshot import Process, Snapshot
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import mpi_files, sysv
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.survey import survey


@pytest.fixture
def session():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as place:
        directory = Path(place, "ompi.node1.2001/jf.1")
        (directory / "0").mkdir(parents=True)
        (directory / "hwloc.sm").write_text("x")
        yield directory


def remove(path, uid=None, alive=(), dry_run=False):
    owner = os.geteuid() if uid is None else uid
    return [each.result for each in mpi_files.remove([(owner, str(path))], Snapshot(alive), dry_run=dry_run)]


def tree(directory):
    return sorted(str(path.relative_to(directory)) + "/" * path.is_dir() for path in directory.rglob("*"))


def make(directory, paths):
    directory.mkdir(parents=True)
    directory.chmod(0o755)
    for path in paths.split():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        if path.endswith("/"):
            (directory / path).mkdir(exist_ok=True)
        else:
            (directory / path).write_text("x")


# As Open MPI 4.1 and 5.0, and LAM 7.1, leave them.
SESSIONS = {
    "ompi.node1.2001/pid.68": """0/0/ 1/2/ contact.txt hwloc.sm 0/debugger_attach_fifo pmix_dstor_ds12_68/dstore_sm.lock
        pmix_dstor_ds21_68/smdataseg-1261174785-0 pmix_dstor_ds21_68/smseg-1261174785-0
        pmix_dstor_ds21_68/smlockseg-1261174785 pmix_dstor_ds21_68/initial-pmix_shared-segment-0""",
    "prted.node2.190.2001": """0/1/ 1/3/ hwloc.sm pmix.node2.tool.190 pmix.node2.tool.prterun-node1-181@0
        1/pmix-gds-shmem2.node2-prterun-node1-181@1.jobdata.190""",
    "lam-alice@node1-slurm-2": "lam-registry lam-io-socket lam-killfile lam-kernel-socket",
}


@pytest.mark.parametrize("name", SESSIONS)
def test_session_directory_goes_whole_and_a_dry_run_says_so(session, name):
    directory = session.parents[1] / name
    make(directory, SESSIONS[name])
    before = tree(directory)
    assert remove(directory, dry_run=True) == ["would remove"]
    assert tree(directory) == before
    assert remove(directory) == ["removed"]
    assert not directory.exists()


@pytest.mark.parametrize("name", ["ompi.23", "ompi.mine/jf.1", "prted.23", "lam-alice@node1", "vader_segment.a.1"])
@pytest.mark.parametrize("hers", ["", "results.dat", "0/1/out", "0/ 1/", "contact.txt", "run/hwloc.sm", ".notes"])
def test_directory_that_no_mpi_has_used_stays_as_it_is(session, name, hers):
    directory = session.parents[1] / name
    make(directory, hers)
    before = tree(directory)
    for dry_run in (True, False):
        assert all(result.startswith("kept: ") for result in remove(directory, dry_run=dry_run))
    assert directory.exists()
    assert tree(directory) == before


@pytest.mark.parametrize("name", SESSIONS)
@pytest.mark.parametrize("hers", ["results.dat", "1/3/core", "checkpoints/hwloc.sm"])
def test_only_the_mpis_files_go_from_a_directory_that_holds_a_users_too(session, name, hers):
    directory = session.parents[1] / name
    make(directory, f"{SESSIONS[name]} {hers}")
    (foreseen,) = remove(directory, dry_run=True)
    assert foreseen.startswith(f"kept, but for the MPI's own files: it holds {hers.split('/')[0]}")
    assert remove(directory) == [foreseen]
    assert {path for path in tree(directory) if not path.endswith("/")} - {"contact.txt"} == {hers}


def test_empty_directories_of_a_daemon_that_was_killed_as_it_tidied_up_go(session):
    (session / "hwloc.sm").unlink()
    session.chmod(0o700)
    assert remove(session) == ["removed"]


def test_link_in_a_session_directory_stays_and_is_not_followed(session):
    make(session.parent / "precious", "pmix-gds-shmem2.thesis")
    (session / "1").symlink_to(session.parent / "precious")
    assert remove(session) == ["kept, but for the MPI's own files: it holds 1, which no MPI made"]
    assert (session / "1/pmix-gds-shmem2.thesis").exists()


def test_file_with_the_name_of_a_session_directory_stays(session):
    (session.parent / "jf.2").write_text("results")
    assert remove(session.parent / "jf.2") == ["kept: no MPI or known library made it"]


@pytest.mark.parametrize(
    ("name", "is_scratch"),
    [
        *((name, True) for name in ("vader_segment.node1.2001.4b2c0001.1", "sm_segment.n.2001.d69b0001.0")),
        *((name, True) for name in ("open_mpi.0000", "mpich_shar_tmpdb0X1T", "mpich_shm_5f3a91c2_0", "nccl-vzIpS6")),
        *((name, True) for name in ("nccl-shm-send-7f3a-0-1-2", "ucx_shm_posix_d67d958", "4711:2001:0")),
        *((name, True) for name in ("psm_0a1b2c3d", "sem.mp-k2_x9q0a", "../../tmp/hydra_hwloc_xmlfile_FrV2cF")),
        *((name, True) for name in ("fe80::4a1:c2ff:fe3b:9d_0003_5e1f09ab_07d1", f"opx.shm.{'0a' * 16}-00.0.3")),
        ("acoll_coll_shmem_seg.2001.4b2c0001.0:3-64", True),
        *((name, False) for name in ("nccl-output", "nccl-traces", "opx.shm.log", "fe80::1")),
        *((name, False) for name in ("nccl-tests.log", "psm_results", "open_mpi.log", "mpich_shm_notes.txt", "1:2")),
        *((name, False) for name in ("dataset.npy", "sem.mine", "mine/nccl-vzIpS6", "../../tmp/nccl-vzIpS6")),
    ],
)
def test_names(name, is_scratch):
    assert files.is_scratch_file(os.path.normpath(f"/dev/shm/{name}")) is is_scratch


@pytest.mark.parametrize("name", ["prterun.node1.4711.2001", "prted.4711", "prtrn.4711", "ompi.4711"])
def test_session_directory_of_each_release_of_prrte_is_known(name):
    assert files.session_of(f"/tmp/{name}").name == "Open MPI"


HOLDER = """
import mmap, multiprocessing.resource_tracker, sys
from multiprocessing.shared_memory import SharedMemory
multiprocessing.resource_tracker.register = lambda *_: None
segment, lock = SharedMemory(create=True, size=4096), multiprocessing.get_context("spawn").Lock()
own = open(sys.argv[1])
print(segment.name, "sem." + lock._semlock.name[1:], flush=True)
sys.stdin.read()
"""


def test_pythons_shared_memory_goes_with_its_last_holder_and_a_users_own_is_named_with_its_size(session):
    own = session.parents[1] / "dataset"
    own.write_bytes(bytes(1234))
    uid = os.geteuid()
    with subprocess.Popen([sys.executable, "-c", HOLDER, own], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        segment, semaphore = (f"/dev/shm/{name}" for name in child.stdout.readline().decode().split())
        (holder,) = (each for each in survey([uid], with_files=True).processes if each.pid == child.pid)
        assert set(holder.files) == {segment, semaphore, str(own)}
        held = [(uid, path) for path in holder.files]
        while_alive = {each.path: each.result for each in mpi_files.remove(held, Snapshot([]))}
        foreseen = codec.decode(mpi_files.preview([], [holder.identity], [uid], {}))
        child.kill()
    done = mpi_files.remove(held, Snapshot([]))
    assert while_alive == dict.fromkeys([segment, semaphore], "kept: a live process uses it")
    for removals, word in ((foreseen, "would remove"), (done, "removed")):
        assert {each.path: (each.result, each.size) for each in removals} == {
            segment: (word, 4096),
            semaphore: (word, 32),
            str(own): ("kept: no MPI or known library made it", 1234),
        }
    assert [os.path.exists(path) for path in (segment, semaphore, own)] == [False, False, True]


@pytest.mark.parametrize("path", ["..", "../jf.1/..", "0", "../../ompi.node1.2001/jf.1"])
def test_only_an_mpis_own_names_are_removed(session, path):
    assert remove(f"{session}/{path}") == []
    assert (session / "hwloc.sm").exists()


def test_nothing_is_removed_through_a_link(session):
    (session.parent / "jf.2").symlink_to(session)
    (session.parents[1] / "ompi.link").symlink_to(session.parent)
    assert remove(session.parent / "jf.2") == ["kept: it is a link"]
    assert remove(session.parents[1] / "ompi.link/jf.1") == ["kept: its path goes through a link"]
    assert (session / "hwloc.sm").exists()


def test_file_that_a_live_process_has_open_mapped_or_named_is_kept(session):
    kept = ["kept: a live process uses it"]
    with open(session / "hwloc.sm", "r+b") as file:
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
    assert (session / "hwloc.sm").exists()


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
        assert remove(entry, dry_run=True) == ["would remove"]
        assert remove(entry) == ["removed"]
        assert str(segment) not in [row.split()[1] for row in Path("/proc/sysvipc/shm").read_text().splitlines()]
    finally:
        libc.shmctl(segment, 0, None)
