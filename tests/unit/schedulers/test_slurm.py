import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import SchedulerError, UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.resolver import HostState, Node
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import settings
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.commands import Command, Output
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.details import environment, wanted_variables
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.marks.slurm import MARKS
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.base import Job, Selector, State, trusted
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.slurm import Slurm, squeue, whereabouts
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.scripted import scripted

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


@pytest.mark.parametrize(("state", "ended"), [("COMPLETED", 300), ("RUNNING", None), ("COMPLETING", 300)])
def test_end_time_is_given_only_once_it_is_no_forecast(state, ended):
    assert parse(reply(State=state, EndTime="300"))[0].ended == ended


@pytest.mark.parametrize(
    ("line", "harmless"),
    [
        ("error: Ignoring ControlMachine since SlurmctldHost is set.", True),
        ("error: NodeNames=n[1-4] CPUs=7 match no Sockets, Sockets*CoresPerSocket. Resetting CPUs.", True),
        ('error: The option "CgroupAutomount" is defunct, please remove it from cgroup.conf.', True),
        ("error: KillWait 1 specified more than once, latest value used", True),
        ("warning: JobContainerType has been replaced with NamespaceType and will be removed", True),
        ("error: Invalid user: alice", False),
        ("error: Munge decode failed: Expired credential", False),
        ("error: slurm_receive_msg: Zero Bytes were transmitted or received", False),
        ("error: Invalid job format specification: Sluid", False),
        ("error: Malformed RPC of type RESPONSE_JOB_INFO(2004) received", False),
    ],
)
def test_only_a_complaint_about_configuration_is_a_note(line, harmless):
    slurm = scripted("slurm", {"squeue": Output(0, "", f"squeue: {line}\n")})
    if harmless:
        assert slurm.jobs() == []
        assert slurm.head.notes == [f"The scheduler complains, but answers in full: {line.partition(': ')[2]}"]
    else:
        with pytest.raises(SchedulerError, match=line[:20]):
            slurm.jobs()


def test_site_can_list_more_harmless_lines_and_a_failure_stays_one(monkeypatch):
    monkeypatch.setattr(settings, "load", lambda: {**settings.DEFAULTS, "harmless_complaints": ["Quota (home)", " "]})
    warning = "NOTICE: Quota (home) is nearly used up\n"
    slurm = scripted("slurm", {"squeue": [Output(0, "", warning), Output(1, "", warning), Output(0, "", "odd one\n")]})
    assert slurm.jobs() == []
    for words in ("exit status 1", "odd one"):
        with pytest.raises(SchedulerError, match=words):
            slurm.jobs()


@pytest.mark.parametrize(
    ("words", "state"),
    [
        ("idle", HostState.UP),
        ("mixed+drain", HostState.UP),
        ("idle+power_down", HostState.UP),  # it has only been asked to
        ("idle+cloud+powered_down", HostState.OFF),
        ("down+powered_down+not_responding", HostState.OFF),
        ("allocated+powered_down", HostState.DOWN),
        ("allocated+not_responding+powering_up", HostState.DOWN),
        ("idle+powering_down", HostState.DOWN),
        ("down", HostState.DOWN),
    ],
)
def test_state_of_a_node(words, state):
    separator = whereabouts.COMMAND.argv[-1].rpartition(":")[2]
    row = "".join(cell + separator for cell in ("gpu1", "n1", "10.0.0.1", words, "none")) + "\n"
    assert whereabouts.parse(row * 2) == [Node("gpu1", "n1", "10.0.0.1", state, words)]


def test_requeued_task_that_squeue_folds_into_its_array_gets_its_own_row(monkeypatch):
    monkeypatch.setattr(squeue, "Listing", lambda fields: LISTING)
    waiting = {"State": "PENDING", "NodeList": "", "BatchHost": "n/a"}
    answers = {
        "squeue --all --local --noheader --states=all --array": "7\n7\n7\n9\n",
        "squeue": [
            reply(JobID="7", JobArrayID="7_[1-4%2]", ArrayTaskID="1-4%2", **waiting),
            reply(RestartCnt="1", **waiting),
        ],
    }
    slurm = scripted("slurm", answers)
    rows = [(job.id, job.run.job, job.restarts) for job in slurm.jobs([slurm.parse_id("7")])]
    assert rows == [("7_[1,3-4%2]", "7", 0), ("7_2", "9", 1)]
    assert slurm.head.asked[-1].endswith("--jobs=9")


def test_past_runs_are_those_that_held_hosts_in_that_time():
    rows = (
        "7_2|9|alice|2001|REQUEUED|n[1-2]|100|110|150",
        "7_2|9|alice|2001|RUNNING|n3|150|160|Unknown",
        "7_[3-4]|7|alice|2001|PENDING|None assigned|100|Unknown|Unknown",
        "8|8|bob|2002|CANCELLED by 0|None assigned|100|150|150",
        "5|5|bob|2002|COMPLETED|n1|10|20|149",
        "6|6|bob|2002|COMPLETED|n1|10|201|300",
    )
    runs = scripted("slurm", {"sacct": "\n".join(rows)}).past_runs(150.5, 200)
    found = [(job.run.job, job.uid, job.hosts, job.started, job.ended) for job in runs]
    assert found == [("9", 2001, ("n1", "n2"), 110, 150), ("9", 2001, ("n3",), 160, None)]


@pytest.mark.parametrize(("version", "asked"), [("25.11.7", False), ("26.05.3", True), ("27.02.0", True)])
def test_sluid_is_asked_for_where_it_names_cgroups(version, asked):
    config = f"ClusterName = c\nKillWait = 30 sec\nPrivateData = none\nSLURM_VERSION = {version}\n"
    slurm = scripted("slurm", {"scontrol": config, "squeue": ""})
    slurm.cluster_names()
    slurm.jobs()
    assert ("Sluid:" in slurm.head.asked[-1]) == asked


@pytest.mark.parametrize(
    ("parameters", "job", "is_refused"),
    [
        ("(null)", "7+0", True),
        *(("(null)", job, False) for job in ("7", "7+1", "7+10", "8")),
        *(("defer,whole_hetjob", job, True) for job in ("7+0", "7+1", "8")),
        ("defer,whole_hetjob", "7", False),
        ("Whole_Pack", "7+1", True),
    ],
)
def test_component_is_not_deleted_if_its_whole_job_would_go_too(monkeypatch, parameters, job, is_refused):
    monkeypatch.setattr(squeue, "Listing", lambda fields: LISTING)
    config = f"ClusterName = c\nKillWait = 30 sec\nPrivateData = none\nSchedulerParameters = {parameters}\n"
    rows = [reply(JobID=str(7 + n), JobArrayID=f"7+{n}", HetJobID="7", ArrayTaskID="N/A") for n in (0, 1)]
    slurm = scripted("slurm", {"scontrol": config, "squeue": "".join(rows), "scancel": ""})
    selectors = [slurm.parse_id(job), slurm.parse_id("20")]
    if is_refused:
        with pytest.raises(SchedulerError, match=r"every component of job 7 .* write 7\."):
            slurm.delete(selectors)
    else:
        slurm.delete(selectors)
    assert slurm.head.asked[-1] == ("scancel 20" if is_refused else f"scancel {job} 20")


@pytest.mark.parametrize(
    ("nodes_of_step", "node", "raw_id"),
    [
        ("n[01-02]", "n01", "7"),
        ("gpu,n[03-09,12]", "n03", "8"),
        *(("gpu,n[01-09,12]", node, "8") for node in ("gpu", "n03", "n09", "n12")),
        *(("gpu,n[01-09,12]", node, "7") for node in ("n02", "n3", "n10", "gpu1", "03", "")),
    ],
)
def test_process_of_a_heterogeneous_job_names_the_component_that_started_it(nodes_of_step, node, raw_id):
    variables = (
        "SLURM_JOB_ID=7 SLURM_JOBID=7 SLURM_JOB_ID_HET_GROUP_0=7 SLURM_JOB_ID_HET_GROUP_1=8 "
        "SLURM_JOB_NODELIST_HET_GROUP_0=n[01-02] SLURM_JOB_NODELIST_HET_GROUP_1=gpu,n[03-09,12] "
        f"SLURM_JOB_NODELIST={nodes_of_step} SLURMD_NODENAME={node}"
    )
    assert MARKS.named(environment(wanted_variables(variables.replace(" ", "\0").encode()))).job == raw_id


@pytest.mark.parametrize("parameters", ["(null)", "whole_hetjob"])
@pytest.mark.parametrize(("jobs", "state"), [("7+0 7+1", "RUNNING"), ("7 7+0", "RUNNING"), ("7+0", "COMPLETED")])
def test_component_is_deleted_if_no_other_would_go_unasked(monkeypatch, parameters, jobs, state):
    monkeypatch.setattr(squeue, "Listing", lambda fields: LISTING)
    config = f"ClusterName = c\nKillWait = 30 sec\nPrivateData = none\nSchedulerParameters = {parameters}\n"
    first = reply(JobID="7", JobArrayID="7+0", HetJobID="7", ArrayTaskID="N/A")
    second = reply(JobID="8", JobArrayID="7+1", HetJobID="7", ArrayTaskID="N/A", State=state)
    slurm = scripted("slurm", {"scontrol": config, "squeue": first + second, "scancel": ""})
    slurm.delete(list(map(slurm.parse_id, jobs.split())))
    assert slurm.head.asked[-1] == f"scancel {jobs}"
