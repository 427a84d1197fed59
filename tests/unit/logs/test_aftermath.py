"""What a result's rows add to the log of leaks."""

import json
from types import SimpleNamespace

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.rules import Rules, Target
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.runs import Run
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.snapshot import Snapshot
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.head import Head
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers import aftermath
from ansible_collections.jobwarden.hpc.plugins.module_utils.logs import leaks

RUN = Run("slurm", "7")


def row(*kinds, **changes):
    process = {"host": "node1", "pid": 1, "uid": 0, "user": "root", "command": "solve", "gpus": [], "signals": []}
    verdict = {"job": "7", "launch": None, "verdict": "member", "result": "ended", "why": ""}
    used = {"cpu_seconds": 50, "age_seconds": 100, "memory_bytes": 0}
    return {**process, **verdict, **used, "evidence": [{"kind": kind} for kind in kinds], **changes}


def follow_up(site, *rows, deleted=False):
    rules = Rules({RUN: Target(RUN, "7", 0, deleted)})
    plan = SimpleNamespace(rules=rules, observation=SimpleNamespace(snapshots={"node1": Snapshot([])}))
    return aftermath.follow_up({"scheduler": "slurm", "processes": rows, "notes": []}, plan, Head(site, "head"))


def logged(site):
    file = site.logs("head") / "leaks.jsonl"
    return list(map(json.loads, file.read_text().splitlines())) if file.exists() else []


@pytest.mark.parametrize(
    ("leftover", "deleted", "launches"),
    [
        (row("connection", "supervisor"), True, ["ssh"]),
        (row("launch", "connection"), False, ["mpi over ssh"]),
        (row("launcher_gone", job=None, launch="Hydra node1:5"), False, ["mpi"]),
        (row("descent", "variables", result="would end"), False, ["background"]),
        (row("cgroup", result="survived"), False, ["background"]),
        (row("stored"), False, ["other"]),
        (row("cgroup"), True, []),
        (row("variables", verdict="spared", result="left"), False, []),
        (row("unaccounted", job=None, verdict="stray"), False, []),
    ],
)
def test_what_is_a_leak_and_how_it_was_launched(site, leftover, deleted, launches):
    follow_up(site, leftover, deleted=deleted)
    assert [entry["launch"] for entry in logged(site)] == launches


def test_cores_add_up_and_a_shared_gpu_is_held_once(site):
    rows = row(gpus=["0"]), row(gpus=["0", "1"], cpu_seconds=400), row(gpus=["1", "2"], command="monitor")
    follow_up(site, *rows)
    held = [(entry["program"], entry["processes"], entry["cores"], entry["gpus"]) for entry in logged(site)]
    assert held == [("solve", 2, 4.5, 2), ("monitor", 1, 0.5, 1)]
    assert site.ask(leaks.leaks, leaks.LeakOptions())["totals"]["processes"] == 3


def test_owner_is_told_only_of_what_was_ended_even_if_the_log_cannot_be_written(site, tmp_path):
    site.settings.update(notice_command=f"tee {tmp_path}/notice", log_managed=True)
    (note,) = follow_up(site, row(pid=1), row(pid=2, result="survived"), row(job="8", result="would end"))["notes"]
    assert "cannot be written" in note
    assert [each["pid"] for each in json.loads((tmp_path / "notice").read_text())["processes"]] == [1]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("/opt/bin/solve -i a.msh", "solve"),
        ("/usr/bin/python3.11 -u /home/alice/train.py --epochs 3", "python3.11 train.py"),
        ("python -m ray.worker", "python ray.worker"),
        ("bash -c while :; do :; done", "bash"),
        ("ray::IDLE", "ray::IDLE"),
        (" ", "?"),
    ],
)
def test_program(command, name):
    assert aftermath.program(command) == name


@pytest.mark.parametrize(("deleted", "unknown_core_seconds"), [(False, 50), (True, 0)])
def test_life_before_the_first_sighting_is_in_doubt_unless_the_job_has_just_ended(site, deleted, unknown_core_seconds):
    follow_up(site, row("connection"), deleted=deleted)
    totals = site.ask(leaks.leaks, leaks.LeakOptions())["totals"]
    assert totals["unknown_core_hours"] * 3600 == pytest.approx(unknown_core_seconds, abs=1)
