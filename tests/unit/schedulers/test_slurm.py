import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import SchedulerError, UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.commands import Command, Output
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.base import Job, Selector, State, trusted
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.slurm import Slurm, squeue
from hypothesis import given
from hypothesis import strategies as st

ROW = {
    "JobID": "9",
    "JobArrayID": "7_2",
    "ArrayJobID": "7",
    "ArrayTaskID": "2",
    "HetJobID": "N/A",
    "Name": "x",
    "UserName": "alice",
    "UserID": "2001",
    "State": "RUNNING",
    "Reason": "None",
    "Partition": "batch",
    "NodeList": "n[1-3]",
    "BatchHost": "n2",
    "SubmitTime": "100",
    "StartTime": "200",
    "RestartCnt": "0",
}
LISTING = squeue.Listing(squeue.FIELDS)


def reply(**changes):
    return "".join({**ROW, **changes}.get(field, "1") + LISTING.separator for field in squeue.FIELDS) + "\n"


def parse(text):
    return [squeue.job(row) for row in LISTING.rows(text)]


def test_task_is_known_by_its_raw_id_with_the_batch_host_first():
    (job,) = parse(reply())
    assert (job.id, job.number, job.run.job, job.hosts) == ("7_2", "7", "9", ("n2", "n1", "n3"))


@given(st.text())
def test_no_name_can_forge_or_break_a_row(name):
    assert [job.name for job in parse(reply(Name=name) * 2)] == [name, name]


@given(st.integers(1, len(reply()) - 1))
def test_listing_cut_short_is_an_error(length):
    with pytest.raises(SchedulerError):
        parse(reply() + reply()[:length])


@pytest.mark.parametrize(
    ("state", "alive"), [("SUSPENDED", True), ("COMPLETING", True), ("NEW", True), ("FAILED", False)]
)
def test_only_a_final_state_is_not_alive(state, alive):
    assert parse(reply(State=state))[0].alive == alive


def test_reply_with_a_complaint_is_not_trusted_whatever_its_status():
    with pytest.raises(SchedulerError, match="Invalid user"):
        trusted(Command(["squeue"]), Output(0, "", "squeue: error: Invalid user: alice\n"))


@pytest.mark.parametrize(
    ("text", "deleted_as"),
    [("7", "7"), ("7_0", "7_0"), ("7_[1-9%2]", "7_[1-9]"), ("7_[1-5:2,8]", "7_[1,3,5,8]"), ("7+1", "7+1")],
)
def test_id_is_put_as_scancel_takes_it(text, deleted_as):
    assert Slurm.parse_id(text).id == deleted_as


@pytest.mark.parametrize(
    "text", ["", "0", "7.0", "7.batch", "7_", "7_[]", "7_[9-1]", "7_[1-99999999:2]", "-u", "7 8", "4294967303"]
)
def test_malformed_id_is_refused(text):
    with pytest.raises(UsageError):
        Slurm.parse_id(text)


spans = st.builds(
    lambda a, n, step: range(a, a + n * step, step), st.integers(0, 40), st.integers(1, 12), st.integers(1, 7)
)


@given(spans, spans)
def test_selector_covers_a_row_exactly_when_they_share_a_task(selected, listed):
    job = Job("7_[x]", "7", None, "x", "alice", State.PENDING, "PD", (listed,))
    assert Selector("7_[y]", "7", (selected,)).covers(job) == bool(set(selected) & set(listed))
