import json
import os
import time

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import SchedulerError
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import storage
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.commands import Output
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.gridengine import qacct
from ansible_collections.jobwarden.hpc.plugins.module_utils.submit import receipts, waiting

from tests.unit.scripted import scripted

DOWN = Output(255, "", "LSF is down")


@pytest.fixture(autouse=True)
def no_pauses(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "state_directory", lambda *below: os.path.join(tmp_path, *below))
    monkeypatch.setattr(storage, "make_directory", lambda path: os.makedirs(path, exist_ok=True))
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    monkeypatch.setattr(waiting, "NOTE_DELAY", 0)


def listing(*states, submitted=None):
    date = time.strftime("%b %d %H:%M %Y", time.gmtime(submitted))
    rows = [{"JOBID": str(n), "JOB_NAME": "x", "STAT": s, "SUBMIT_TIME": date} for n, s in enumerate(states, 1) if s]
    return json.dumps({"JOBS": len(rows), "RECORDS": rows})


def submitted(directory, when=None, **note):
    (directory / "job.sh").touch()
    if note:
        (directory / "job.status").write_text(json.dumps({"version": 1, "seconds": 1, **note}))
    receipts.keep("lsf", "1", receipts.Receipt("1", "x", str(directory), "job", os.geteuid(), when or time.time(), 600))


def test_each_round_is_one_query_and_an_ending_is_kept_after_the_scheduler_forgets_it():
    lsf = scripted("lsf", {"bjobs": [listing("RUN", "PEND"), listing("DONE", "RUN"), DOWN, listing("", "EXIT")]})

    result = waiting.wait(lsf, ["1", "2"])

    assert [job["state"] for job in result["jobs"]] == ["completed", "failed"]
    assert len(lsf.head.asked) == 4


@pytest.mark.parametrize(("ending", "state"), [("EXIT", "error"), ("DONE", "completed")])
def test_wait_gives_up_only_on_a_job_whose_dependency_failed(monkeypatch, ending, state):
    rounds = [listing("RUN", "PEND"), listing("RUN", "PEND"), listing(ending, "PEND"), listing("", "PEND")]
    lsf = scripted("lsf", {"bjobs": [*rounds, listing("", "DONE")]})
    listed = lsf.describe
    monkeypatch.setattr(lsf, "describe", lambda ids: [j._replace(after_ok=("1",) * (j.id == "2")) for j in listed(ids)])

    result = waiting.wait(lsf, ["2"])

    assert (result["state"], "job 1 did not succeed" in result["msg"]) == (state, state == "error")


def test_unknown_id_does_not_cost_the_other_jobs_status(monkeypatch):
    lsf = scripted("lsf", {"bjobs": listing()})
    (done,) = scripted("lsf", {"bjobs": listing("DONE")}).describe()

    def history(selectors):
        if any(selector.id != "1" for selector in selectors):
            raise SchedulerError("Unknown Job Id")
        return [done]

    monkeypatch.setattr(lsf, "history", history)

    assert [job["state"] for job in waiting.wait(lsf, ["1", "99"])["jobs"]] == ["completed", "unknown"]


def test_scheduler_that_stays_down_is_an_error_and_not_an_ending(monkeypatch):
    monkeypatch.setattr(waiting, "OUTAGE", -1)

    with pytest.raises(SchedulerError, match="LSF is down"):
        waiting.wait(scripted("lsf", {"bjobs": [listing("RUN"), DOWN]}), ["1"])


@pytest.mark.parametrize(
    ("note", "state", "status"),
    [
        ({"exit_status": 0}, "completed", 0),
        ({"exit_status": 2}, "failed", 2),
        ({"exit_status": 0, "stopped": True}, "cancelled", 0),
        ({"exit_status": 143, "stopped": True, "seconds": 600}, "timeout", 143),
        ({"exit_status": None}, "killed", None),
        ({"exit_status": "\x1b[2J"}, "killed", None),
        ({}, "cancelled", None),
    ],
)
def test_note_says_how_a_forgotten_job_ended(tmp_path, note, state, status):
    submitted(tmp_path, **note)

    result = waiting.wait(scripted("lsf", {"bjobs": listing()}), ["1"])

    assert (result["state"], result["exit_status"], result["failed"]) == (state, status, state != "completed")


def test_job_whose_run_directory_is_gone_is_unknown(tmp_path):
    submitted(tmp_path)
    (tmp_path / "job.sh").unlink()

    assert waiting.wait(scripted("lsf", {"bjobs": listing()}), ["1"])["state"] == "unknown"


def test_note_that_is_a_pipe_does_not_block(tmp_path):
    submitted(tmp_path)
    os.mkfifo(tmp_path / "job.status")

    assert waiting.wait(scripted("lsf", {"bjobs": listing()}), ["1"])["failed"]


def test_success_of_an_earlier_job_with_the_same_id_does_not_count(tmp_path):
    submitted(tmp_path, when=time.time() - 86400, exit_status=0)

    assert waiting.wait(scripted("lsf", {"bjobs": [listing("RUN"), listing()]}), ["1"])["state"] == "unknown"


@pytest.mark.parametrize(
    ("job", "state", "reads"),
    [("7", "failed", 5), ("7.1-3", "failed", 2), ("7.1-2", "completed", 1), ("7.2-4:2", "unknown", 5)],
)
def test_array_that_had_left_the_queue_is_judged_by_all_of_its_tasks(monkeypatch, job, state, reads):
    def account(task, status):
        return f"=====\njobname x\nowner alice\njobnumber 7\ntaskid {task}\nfailed 0\nexit_status {status}\n"

    early, asked = account(1, 0) + account(2, 0), []

    def history(selectors):
        asked.append(selectors)
        return qacct.parse(early if len(asked) == 1 else early + account(3, 1))

    engine = scripted("gridengine")
    for listing_method in ("jobs", "describe", "poll"):
        monkeypatch.setattr(engine, listing_method, lambda *_: [])
    monkeypatch.setattr(engine, "history", history)

    assert (waiting.wait(engine, [job])["state"], len(asked)) == (state, reads)
