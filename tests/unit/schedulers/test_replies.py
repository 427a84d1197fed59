"""Replies and ids that have broken other tools, for every back end."""

import json

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.runs import Run
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import SchedulerError, UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.commands import NOT_STARTED, TIMED_OUT, Output
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.marks import ALL
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers import NAMES, PROGRAMS, back_end, choose
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.base import Ending, Outcome, State
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.dialect import UncertainError
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.gridengine import qacct, qstat
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.slurm import details, squeue

from tests.unit.scripted import ScriptedHead, scripted

LISTERS = {"pbs": "qstat", "torque": "qstat", "moab": "showq", "lsf": "bjobs", "loadleveler": "llq"}
SERVER = {"qstat -B": "Server: srv.example.test\n    query_other_jobs = True\n"}


def pbs_job(number="7.srv", state="R", more=""):
    return (
        f"Job Id: {number}\n    Job_Name = x\n    Job_Owner = root@login\n    job_state = {state}\n"
        f"    ctime = Thu Jan  1 00:01:40 1970\n{more}\n"
    )


def pbs(text, **answers):
    return scripted("pbs", {**SERVER, "qstat": text, **answers})


def lsf_listing(**fields):
    return json.dumps({"JOBS": 1, "RECORDS": [{"JOBID": "7", "JOB_NAME": "x", "STAT": "RUN", **fields}]})


def slurm_job(**changes):
    row = dict.fromkeys(details.FIELDS, "0") | {"JobID": "7", "JobArrayID": "7", "ArrayJobID": "7", "State": "RUNNING"}
    row |= {"ArrayTaskID": "N/A", "HetJobID": "N/A", "NodeList": "", **changes}
    listing = squeue.Listing(details.FIELDS)
    (cells,) = listing.rows("".join(value + listing.separator for value in row.values()) + "\n")
    return details.job(cells)


# Listings


@pytest.mark.parametrize("value", ["x=005", r"v=a\(b", "f=() {\n    job_state = F\n}"])
def test_pbs_listing_survives_any_variable_of_a_job(value):
    (job,) = pbs(pbs_job(more=f"    Variable_List = {value}\n")).jobs()

    assert (job.id, job.state, job.submitted, job.uid) == ("7.srv", State.RUNNING, 100, 0)


def test_pbs_is_never_asked_to_filter_by_user_or_id_or_to_write_json():
    scheduler = pbs(pbs_job("10.srv") + pbs_job("11.srv") + pbs_job("12.srv"))

    assert [job.number for job in scheduler.jobs(list(map(scheduler.parse_id, ("10", "11"))))] == ["10", "11"]
    assert (len(scheduler.jobs(owner="root")), scheduler.jobs(owner="nobody")) == (3, [])
    assert set(scheduler.head.asked) == {"qstat -f -w -t", "qstat -B -f"}


def test_pbs_keeps_a_long_id_and_a_folded_host_list_whole():
    number = "123456789.a-very-long-server-name.cluster.example.test"
    (job,) = pbs(pbs_job(number, more="    exec_host = n1/0*8+n\n\t2/0*8+n1/1\n")).jobs()

    assert (job.id, job.hosts) == (number, ("n1", "n2"))


def test_pbs_job_that_a_variable_forges_cannot_hide_the_real_one():
    jobs = pbs(pbs_job() + pbs_job("8.srv", more="    Variable_List = a=\n") + pbs_job(state="F")).jobs()

    assert State.RUNNING in [job.state for job in jobs if job.number == "7"]


def test_pbs_id_of_another_server_is_refused():
    scheduler = pbs(pbs_job())

    with pytest.raises(UsageError, match="not of this server"):
        scheduler.jobs([scheduler.parse_id("7.elsewhere")])


def test_pbs_array_is_listed_by_its_tasks_and_a_bare_number_does_not_select_it():
    scheduler = pbs(pbs_job("7[].srv", "B") + pbs_job("7[1].srv") + pbs_job("7[2].srv", "Q"))

    assert [job.id for job in scheduler.jobs([scheduler.parse_id("7[].srv")])] == ["7[1].srv", "7[2].srv"]
    assert scheduler.jobs([scheduler.parse_id("7")]) == []


@pytest.mark.parametrize(
    ("status", "ending"),
    [("0", Ending.of(0)), ("2", Ending.of(2)), ("271", Ending(Outcome.KILLED, 143)), ("-29", Ending(Outcome.TIMEOUT))],
)
def test_pbs_exit_status(status, ending):
    more = f"    exec_host = n1/0\n    Exit_status = {status}\n"

    assert pbs(pbs_job(state="F", more=more)).jobs()[0].ending == ending


def test_torque_prints_nothing_for_an_empty_queue():
    assert scripted("torque", {"qstat": ""}).jobs() == []


@pytest.mark.parametrize("tag", ["qstat_l_requests", "element"])
def test_grid_engine_details_do_not_depend_on_the_tag_of_a_request(tag):
    job = "<JB_job_number>7</JB_job_number><JB_owner>a</JB_owner><JB_uid>5</JB_uid><JB_cwd>/run</JB_cwd>"
    job += f"<JB_submission_time>9</JB_submission_time><JB_hard_resource_list><{tag}/></JB_hard_resource_list>"

    found = qstat.parse_details(
        f"<detailed_job_info><djob_info><element>{job}</element></djob_info></detailed_job_info>"
    )

    assert [(number, each.directory) for number, each in found.items()] == [("7", "/run")]


@pytest.mark.parametrize("hosts", ["n1:n1:a-long-name-for-node-b", "2*n1:4*a-long-name-for-node-b"])
def test_lsf_names_each_host_once_and_whole(hosts):
    (job,) = scripted("lsf", {"bjobs": lsf_listing(EXEC_HOST=hosts)}).jobs()

    assert job.hosts == ("n1", "a-long-name-for-node-b")


def test_lsf_table_with_wrapped_rows_is_not_taken_for_a_listing():
    with pytest.raises(SchedulerError):
        scripted("lsf", {"bjobs": "JOBID USER STAT EXEC_HOST\n7 alice RUN 4*node-a\n            4*node-b\n"}).jobs()


def test_lsf_task_has_its_index_in_its_id_and_not_in_its_name():
    (job,) = scripted("lsf", {"bjobs": lsf_listing(JOBINDEX="3", JOB_NAME="x[3]")}).jobs()

    assert (job.id, job.name, job.run) == ("7[3]", "x", Run("lsf", "7", "3"))


@pytest.mark.parametrize(("tasks", "count"), [("5-100", 96), ("1-9%2", 9)])
def test_slurm_waiting_tasks_keep_their_id(tasks, count):
    job = slurm_job(JobArrayID=f"7_[{tasks}]", ArrayTaskID=tasks, State="PENDING")

    assert (job.id, len(job.tasks[0])) == (f"7_[{tasks}]", count)
    assert back_end("slurm").parse_id(job.id).covers(job)


def test_slurm_task_is_found_under_its_second_id():
    job = slurm_job(JobID="8", JobArrayID="7_1", ArrayTaskID="1")

    assert [back_end("slurm").parse_id(text).covers(job) for text in ("7_1", "8", "7_2")] == [True, True, False]


def test_slurm_component_of_a_heterogeneous_job_is_selected_alone():
    first, second = (slurm_job(JobID=str(7 + n), JobArrayID=f"7+{n}", HetJobID="7") for n in (0, 1))

    assert [back_end("slurm").parse_id("7+1").covers(job) for job in (first, second)] == [False, True]


@pytest.mark.parametrize(
    ("limit", "seconds"), [("01:00", 60), ("1-00:00:01", 86401), ("UNLIMITED", None), ("NOT_SET", None)]
)
def test_slurm_time_limit(limit, seconds):
    assert slurm_job(TimeLimit=limit).time_limit == seconds


def test_slurm_name_may_hold_any_delimiter():
    assert slurm_job(Name="a|b\nc,d", WorkDir="/x|y").name == "a|b\nc,d"


def test_slurm_is_never_asked_for_json_whose_state_changed_type_and_a_strange_state_is_alive():
    slurm = scripted("slurm", {"squeue": ""})

    assert slurm.describe() == []
    assert "json" not in slurm.head.asked[0]
    assert slurm_job(State='["RUNNING"]').alive


@pytest.mark.parametrize(
    ("state", "code", "ending"),
    [
        ("FAILED", "768", Ending.of(3)),
        ("FAILED", "3:0", Ending.of(3)),
        ("CANCELLED", "0", Ending(Outcome.CANCELLED)),
        ("TIMEOUT", "15", Ending(Outcome.TIMEOUT, 143)),
    ],
)
def test_slurm_ending(state, code, ending):
    assert slurm_job(State=state, exit_code=code).ending == ending


def test_slurm_accounts():
    jobs = details.parse_accounts("7_1|8|alice|COMPLETED|0:0\n7_[2-4%2]|7|alice|CANCELLED by 1000|0:0\n")

    assert [(job.number, job.tasks, job.ending) for job in jobs] == [
        ("7", (range(1, 2),), Ending.of(0)),
        ("7", (range(2, 5),), Ending(Outcome.CANCELLED)),
    ]


def test_grid_engine_accounts_give_the_jobs_own_record_and_not_a_ranks():
    record = "=====\njobnumber    7\ntaskid       undefined\nfailed       {}\nexit_status  {}\n{}"

    (job,) = qacct.parse(record.format(0, 0, "") + record.format(0, 2, "") + record.format(0, 0, "pe_taskid  1.n2\n"))

    assert job.ending == Ending.of(2)


@pytest.mark.parametrize("name", LISTERS)
@pytest.mark.parametrize(
    "reply",
    [
        Output(1, "", "server down"),
        Output(TIMED_OUT, "", ""),
        Output(0, "", "cannot connect"),
        "Please wait",
        "Job Id: 7\n",
    ],
)
def test_listing_that_failed_or_is_not_one_is_never_an_empty_queue(name, reply):
    with pytest.raises(SchedulerError):
        scripted(name, {LISTERS[name]: reply}).jobs()


@pytest.mark.parametrize("status", [1, 0])
def test_failed_delete_is_a_refusal_only_while_the_job_is_listed(status):
    denied = {"qdel": Output(status, "", "qdel: Unauthorized Request")}
    selectors = [back_end("pbs").parse_id("7")]

    assert "Unauthorized" in pbs("", **denied).delete(selectors).words
    with pytest.raises(SchedulerError, match="Unauthorized"):
        pbs(pbs_job(), **denied).delete(selectors)


# Ids


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("text", ["", "all", "ALL", "-u", "*", "7 8", "7;x", "7\n", "x:.*", "٧"])  # noqa: RUF001
def test_what_could_select_other_jobs_is_no_id(name, text):
    with pytest.raises(UsageError):
        back_end(name).parse_id(text)


def test_lsf_job_0_which_means_all_is_no_id():
    with pytest.raises(UsageError):
        back_end("lsf").parse_id("0")


@pytest.mark.parametrize(
    ("name", "stdout", "job", "cluster"),
    [
        ("slurm", "Welcome to Big3\n2024\nSubmitted batch job 7\n99\n", "7", ""),
        ("slurm", "Submitted batch job 7 on cluster c2\n", "7", "c2"),
        ("slurm", "quota 80\n7;c\n", "7", "c"),
        ("gridengine", 'JSV: h_data=1G\nYour job 7 ("job 8") has been submitted\n', "7", ""),
        ("gridengine", 'Your job-array 7.1-4:1 ("x") has been submitted\n', "7", ""),
        ("gridengine", "7.1-4:1\n", "7", ""),
        ("pbs", "80 hours left\n7[].srv\n", "7[].srv", ""),
        ("torque", "7.srv.example.test\n", "7.srv.example.test", ""),
        ("moab", "\nMoab.7\n\n", "Moab.7", ""),
        ("lsf", "Memory is 4096\nJob <7> is submitted to queue <q2>.\n", "7", ""),
        (
            "loadleveler",
            'llsubmit: Processed by filter 2\nllsubmit: The job "h1.x.7" has been submitted.\n',
            "h1.x.7",
            "",
        ),
    ],
)
def test_id_is_read_past_banners_warnings_and_suffixes(name, stdout, job, cluster):
    accepted = scripted(name).dialect().read_reply("submit", Output(0, stdout, "warning: 12 nodes\n"))

    assert tuple(accepted) == (job, cluster, "warning: 12 nodes")
    assert back_end(name).parse_id(job)


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize(
    ("reply", "uncertain"),
    [
        (Output(1, "42\n", "over quota"), False),
        (Output(NOT_STARTED, "", "over quota"), False),
        (Output(1, "", "requested time out of range; timeout must be shorter"), False),
        (Output(1, "", "Socket timed out on send/recv operation"), True),
        (Output(-9, "", "Killed"), True),
        (Output(0, "Thank you\n", ""), True),
    ],
)
def test_refusal_is_told_from_a_lost_reply(name, reply, uncertain):
    with pytest.raises(SchedulerError, match=reply.words) as raised:
        scripted(name).dialect().read_reply("submit", reply)

    assert isinstance(raised.value, UncertainError) == uncertain


# Detection and evidence


@pytest.mark.parametrize("name", PROGRAMS)
def test_scheduler_is_detected_by_its_own_program(name, tmp_path, monkeypatch):
    for program in (PROGRAMS[name], "qsub", "qstat", "bjobs"):
        (tmp_path / program).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    head = ScriptedHead({})
    head.facts = head.facts._replace(settings={"scheduler": "auto"})

    assert choose(head).name == name


@pytest.mark.parametrize(
    ("variables", "run"),
    [
        ("PBS_JOBID=7[3].srv.x PBS_ENVIRONMENT=b", Run("pbs", "7[]", "3", "srv")),
        ("PBS_JOBID=7 PBS_ENVIRONMENT=b PBS_VERSION=TORQUE-6", Run("torque", "7")),
        ("PBS_JOBID=7.srv PBS_ENVIRONMENT=b MOAB_JOBID=7", Run("moab", "7")),
        ("PBS_JOBID=8.srv PBS_ENVIRONMENT=b MOAB_JOBID=7", Run("moab", "7/8")),  # a job that job 7 submitted
        ("PBS_JOBID=7", Run("pbs", "7", "", "?")),
        ("LSB_JOBID=7 LSB_JOBINDEX=10", Run("lsf", "7", "10")),
        ("LSB_JOBID=7", Run("lsf", "7", "", "?")),
        ("LOADL_STEP_ID=h1.example.test.7.0", Run("loadleveler", "h1.7", "0")),
    ],
)
def test_variables_name_one_run_and_an_id_alone_names_none_of_ours(variables, run):
    env = dict(pair.split("=") for pair in variables.split())

    assert [marks.named(env) for marks in ALL if marks.variables[0] in env] == [run]


@pytest.mark.parametrize(("status", "is_leaving"), [("Remove Pending", True), ("Vacate Pending", False)])
def test_loadleveler_step_that_is_being_vacated_still_needs_a_delete(status, is_leaving):
    record = (
        "===== Job Step h1.7.0 =====\nJob Step Id: h1.7.0\nJob Name: x\nOwner: alice\n"
        f"Queue Date: Thu Jan  1 00:01:40 1970\nStatus: {status}\n\n"
        "1 job step(s) in queue, 0 waiting, 0 pending, 1 running, 0 held, 0 preempted\n"
    )
    (job,) = scripted("loadleveler", {"llq": record}).jobs()
    assert job.is_leaving == is_leaving
