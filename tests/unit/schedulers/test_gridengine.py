import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import SchedulerError, UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.commands import Output
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.base import State
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.gridengine import GridEngine, qstat

from tests.unit.scripted import scripted


def row(state="r", host="n1", role="MASTER", more="", name="x"):
    return (
        f"<job_list><JB_job_number>7</JB_job_number><JB_name>{name}</JB_name><JB_owner>alice</JB_owner>"
        f"<state>{state}</state><JAT_start_time>2027-01-02T07:02:01</JAT_start_time>"
        f"<queue_name>all.q@{host}</queue_name><master>{role}</master><slots>1</slots>{more}</job_list>"
    )


def listing(*rows):
    return f"<?xml version='1.0'?>\n<job_info><queue_info>{''.join(rows)}</queue_info><job_info></job_info></job_info>"


def test_rows_of_a_parallel_job_become_one_job_with_its_master_first():
    (job,) = qstat.parse_table(listing(row(role="SLAVE"), row(host="n2.site.org"), row(host="n3", role="SLAVE")))
    assert (job.id, job.hosts, job.started) == ("7", ("n2.site.org", "n1", "n3"), 1798873321)


@pytest.mark.parametrize(
    ("letters", "state", "restarts"),
    [
        ("dr", State.ENDING, 0),
        ("dS", State.ENDING, 0),
        ("Eqw", State.ERROR, 0),
        ("hr", State.RUNNING, 0),
        ("t", State.RUNNING, 0),
        ("Rr", State.RUNNING, 1),
        ("RS", State.SUSPENDED, 1),
        ("hRq", State.HELD, 1),
        ("Rq", State.PENDING, 1),
        ("?", State.UNKNOWN, 0),
    ],
)
def test_every_listed_state_is_alive(letters, state, restarts):
    (job,) = qstat.parse_table(listing(row(letters)))
    assert (job.state, job.restarts, job.alive) == (state, restarts, True)


def details(owner):
    job = f"<JB_job_number>7</JB_job_number><JB_owner>{owner}</JB_owner><JB_uid>1</JB_uid>"
    job += "<JB_submission_time>1</JB_submission_time>"
    return f"<detailed_job_info><djob_info><element>{job}</element></djob_info></detailed_job_info>"


def test_id_that_has_passed_to_another_user_since_the_last_listing_is_listed_as_theirs():
    answers = {
        "qstat -xml -j": [details("alice"), details("alice"), details("bob")],
        "qstat -xml -u alice": [listing(row()), listing(row("dr")), listing()],
        "qstat -xml -u bob": listing(row("t")),
    }
    engine = scripted("gridengine", answers)
    seen = [(job.owner, job.native_state) for _ in range(3) for job in engine.jobs([engine.parse_id("7")])]
    assert seen == [("alice", "r"), ("alice", "dr"), ("bob", "t")]


def test_one_users_control_characters_do_not_spoil_the_listing():
    assert qstat.parse_table(listing(row(name="a\x1b\x01%lt;&amp;")))[0].name == "a<&"


@pytest.mark.parametrize(
    "reply",
    [
        "",
        listing(row())[:-12],
        "error: commlib error",
        "<comunication_error/>",
        "<!DOCTYPE x [<!ENTITY a 'b'>]><job_info/>",
    ],
)
def test_reply_that_is_not_a_whole_listing_is_never_an_empty_queue(reply):
    with pytest.raises(SchedulerError):
        qstat.parse_table(reply)


def test_unknown_job_with_a_nameless_tag_is_simply_unknown():
    assert qstat.parse_details("<unknown_jobs><><ST_name>9</ST_name></></unknown_jobs>") == {}


@pytest.mark.parametrize("option", ["-l h=n1", "-pe mpi", "-qs u", "-U bob"])
def test_default_filter_that_cannot_be_undone_is_refused_by_file(option):
    with pytest.raises(SchedulerError, match="/cell/sge_qstat"):
        qstat.overrides({"/cell/sge_qstat": f"# defaults\r\n-u *\r\n{option}\r\n"})
    assert qstat.overrides({"/cell/sge_qstat": f"-u * # {option}\n"}) == []


@pytest.mark.parametrize(
    "text", ["", "0", "07", "all", "*", "-f", "7.", "7.0", "7.3-1", "7_3", "7.1-9:0", "4294967303", "\u0667", "7\n"]
)
def test_malformed_id_is_refused(text):
    with pytest.raises(UsageError):
        GridEngine.parse_id(text)


@pytest.mark.parametrize(
    ("text", "covered"),
    [("7", True), ("7.5", True), ("7.4", False), ("7.2-8:2", False), ("7.2-8:3", True), ("77", False)],
)
def test_id_covers_waiting_tasks_only_where_they_overlap(text, covered):
    (job,) = qstat.parse_table(listing(row("qw", more="<tasks>1-9:2</tasks>")))
    assert GridEngine.parse_id(text).covers(job) == covered


@pytest.mark.parametrize("wrapper", ["<element>{}</element>", "<>{}</>", "{}"])
def test_details_are_read_with_any_wrapper_or_none(wrapper):
    fields = "<JB_job_number>{}</JB_job_number><JB_owner>{}</JB_owner><JB_uid>1</JB_uid><JB_submission_time/>"
    jobs = "".join(wrapper.format(fields.format(*job)) for job in ((7, "alice"), (8, "bob")))
    found = qstat.parse_details(f"<detailed_job_info><djob_info>{jobs}</djob_info></detailed_job_info>")
    assert {number: detail.owner for number, detail in found.items()} == {"7": "alice", "8": "bob"}


def test_failing_because_no_job_is_known_is_an_answer_and_no_other_failure_is():
    unknown = "Following jobs do not exist: 7, 8\n"
    engine = scripted("gridengine", {"qstat": [Output(1, "", unknown), Output(1, "", f"commlib error\n{unknown}")]})
    assert engine.jobs([engine.parse_id("7")]) == []
    with pytest.raises(SchedulerError, match="commlib"):
        engine.jobs([engine.parse_id("7")])


def test_waiting_row_of_open_cluster_scheduler_has_its_submission_time():
    waiting = row("qw").replace("JAT_start_time", "JAT_submission_time").replace(":01<", ":01.123456<")
    assert qstat.parse_table(listing(waiting))[0].submitted == 1798873321


def test_thousands_of_ids_cost_one_table():
    engine = scripted("gridengine", {"qstat -xml -j": details("alice"), "qstat -xml -u": listing(row())})
    (job,) = engine.jobs([engine.parse_id(str(number)) for number in range(1, 2500)])
    assert (job.uid, job.hosts) == (1, ("n1",))
    assert sum(line.startswith("qstat -xml -u") for line in engine.head.asked) == 1


def account(host, start, end, pe="mpi", date="2027-01-02 07:00:{:02}.500000"):
    started, ended = (date.format(second) if second is not None else "-/-" for second in (start, end))
    fields = {"hostname": host, "owner": "alice", "jobname": "x", "jobnumber": 7, "taskid": "undefined"}
    fields |= {"qsub_time": date.format(0), "start_time": started, "end_time": ended, "granted_pe": pe, "slots": 2}
    return "=" * 62 + "\n" + "".join(f"{name:<13}{value}   \n" for name, value in fields.items())


@pytest.mark.parametrize(
    "date", ["Sat Jan  2 07:00:{:02} 2027", "2027-01-02 07:00:{:02}.5", "01/02/2027 07:00:{:02}.5"]
)
def test_past_runs_are_told_apart_and_gather_the_hosts_of_their_tasks(date):
    records = [("n2", 2, 9), ("n1", 1, 10), ("n1", None, None), ("n4", 10, 20), ("n3", 10, 20), ("n1", 40, 50)]
    engine = scripted("gridengine", {"qacct": "".join(account(*record, date=date) for record in records)})
    zero = 1798873200
    runs = [(run.hosts, run.started - zero, run.ended - zero) for run in engine.past_runs(zero, zero + 30)]
    assert runs == [(("n1", "n2"), 1, 10), (("n3", "n4"), 10, 20)]


def test_accounts_that_have_no_file_yet_are_empty():
    reply = Output(1, "no jobs running since startup\n", "common/accounting: No such file or directory\n")
    assert scripted("gridengine", {"qacct": reply}).past_runs(0, 30, numbers=["7"]) == []
