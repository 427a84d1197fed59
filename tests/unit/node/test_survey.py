"""Surveys of a made-up /proc, in which a named pipe stands for a file whose reading blocks."""

import json
import os

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide import rules
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.observation import Observation
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.plan import decide
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.snapshot import Snapshot
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import proc, timed_reads
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.survey import answer, survey

from tests.unit.tables import JOB, case

NAMES_THE_JOB = b"SLURM_JOB_ID=7\0TOKEN=secret\0SLURM_JOBID=7\0"


@pytest.fixture
def add(tmp_path, monkeypatch):
    monkeypatch.setattr(proc, "ROOT", str(tmp_path))
    monkeypatch.setattr(timed_reads, "PATIENCE", 0.2)
    monkeypatch.setattr(os, "getpid", lambda: 99_999)  # in a pid namespace, ours may be one of the made-up pids
    (tmp_path / "sys/kernel/random").mkdir(parents=True)
    (tmp_path / "sys/kernel/random/boot_id").write_text("boot\n")
    (tmp_path / "loadavg").write_text("0 0 0 1/1 1\n")
    (tmp_path / "uptime").write_text("5000.00 1.00\n")

    def add(pid, name=b"rank", environ=NAMES_THE_JOB, state="S", flags=0, threads=1, parent=1):
        directory = tmp_path / str(pid)
        directory.mkdir()
        fields = f"{state} {parent} {pid} {pid} 0 -1 {flags} 0 0 0 0 150 50 0 0 20 0 {threads} 0 200000 0 256 0 0\n"
        (directory / "stat").write_bytes(b"%d (%s) %s" % (pid, name, fields.encode()))
        if threads > 1:
            (directory / f"task/{pid}").mkdir(parents=True)
            directory = directory / f"task/{pid + 1}"
            directory.mkdir()
        uid = os.geteuid()
        (directory / "status").write_text(f"Name:\tx\nUid:\t{uid}\t0\nGid:\t5\t5\nFDSize:\t64\nGroups:\t6 7 \nx\n")
        (directory / "cmdline").write_bytes(name + b"\0--flag\0")
        (directory / "cgroup").write_text("0::/\n")
        (directory / "environ").write_bytes(environ) if environ is not None else os.mkfifo(directory / "environ")

    return add


def test_only_the_variables_that_we_need_leave_the_node(add):
    add(10)
    sent = json.dumps(answer())
    assert "secret" not in sent
    (process,) = Snapshot.decode(json.loads(sent)).processes
    assert (process.traits.named_jobs, process.traits.gids) == ((JOB,), (5, 6, 7))
    assert (process.cpu, process.memory) == (200 / proc.TICKS, 256 * proc.PAGE)


@pytest.mark.parametrize("name", [b"a) R 1 (b", b"\xff\xfe", b"line\nbreak", b""])
def test_any_name_is_read(add, name):
    add(10, name)
    assert [(p.pid, p.ppid, p.state, p.start) for p in survey().processes] == [(10, 1, "S", 200000)]


def test_variable_is_found_after_a_long_environment_but_not_inside_a_value(add):
    add(10, environ=b"PAD=" + b"x" * 300_000 + b"\0" + NAMES_THE_JOB)
    add(11, environ=b"MY_SLURM_JOB_ID=7\0NOTE=SLURM_JOB_ID=7\0SLURM_JOBID=7\0")
    assert [process.traits.named_jobs for process in survey().processes] == [(JOB,), ()]


def test_kernel_threads_are_left_out_and_a_process_whose_main_thread_exited_is_not(add):
    add(2, flags=0x00200000)
    add(10, state="Z", threads=2)
    assert [(p.pid, p.state, p.traits.named_jobs) for p in survey().processes] == [(10, "S", (JOB,))]


def test_processes_whose_reads_block_are_reported_and_the_rest_are_judged(add, monkeypatch):
    for pid in range(10, 20):
        add(pid, environ=None if pid % 3 == 0 else NAMES_THE_JOB)
    monkeypatch.setattr(rules, "HIGH_SYSTEM_UIDS", ())  # the made-up processes are ours, whoever we are
    snapshot = survey()._replace(booted=0)
    against = case(uid=os.geteuid())._replace(min_uid=0)
    findings = decide(Observation({"node": snapshot}), against).findings["node"]
    assert {f.process.pid: f.verdict for f in findings} == {p: "member" if p % 3 else "unread" for p in range(10, 20)}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_person_whose_uid_is_also_a_containers_sub_uid_keeps_her_processes(add, tmp_path, monkeypatch):
    for pid in (10, 11):
        add(pid)
        os.chown(tmp_path / f"{pid}/stat", 100001, 0)
        status = tmp_path / f"{pid}/status"
        status.write_text(status.read_text().replace("Uid:\t0", "Uid:\t100001"))
    monkeypatch.setattr(proc, "pids", lambda: [10, 11])
    monkeypatch.setattr(proc, "namespace_owner", {11: 2001}.get)
    assert [process.uid for process in survey().processes] == [100001, 2001]


def test_health_check_reads_no_worker_of_a_supervised_job_unless_it_is_in_state_d(add):
    add(10, b"slurmstepd")
    add(11, b"script", parent=10)
    add(12, b"launcher", parent=11)
    add(13, parent=12)
    add(14, parent=12, state="D")
    add(15, b"task", parent=10)
    add(20, b"detached")
    add(21, parent=20)
    with open(f"{proc.ROOT}/14/stat", "r+") as stat:  # the fields up to its pending signals
        stat.seek(len(stat.read().rstrip()))
        stat.write(" 0" * 10)
    assert {each.pid for each in survey(with_workers=False).processes} == {10, 11, 12, 14, 15, 20, 21}
    assert 13 in {each.pid for each in survey().processes}
