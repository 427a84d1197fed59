"""A job that the scheduler hides from us must not pass for one that is over, nor a queued delete for a refusal."""

import json

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import SchedulerError
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.commands import Output

from tests.unit.scripted import scripted

NOBODY = 65534


def listing(name, *jobs):
    """Each job is an id and its owner."""
    if name == "pbs":
        record = "Job Id: {}\n    Job_Name = x\n    Job_Owner = {}@login\n    job_state = R\n    ctime = 100\n\n"
        return "".join(record.format(*job) for job in jobs)
    record = "<Job><Job_Id>{}</Job_Id><Job_Name>x</Job_Name><Job_Owner>{}@login</Job_Owner>"
    record += "<job_state>R</job_state><ctime>100</ctime></Job>"
    return "<Data>" + "".join(record.format(*job) for job in jobs) + "</Data>"


def server(name, *jobs, settings="", uid=0, host="login", by_id=""):
    answers = {"qstat -B": f"Server: srv.example.test\n{settings}", "qstat -": listing(name, *jobs)}
    scheduler = scripted(name, {**answers, "qstat": Output(1, "", by_id)})
    scheduler.head.facts = scheduler.head.facts._replace(uid=uid, hostname=host)
    return scheduler


@pytest.mark.parametrize("name", ["pbs", "torque"])
@pytest.mark.parametrize(
    ("settings", "uid", "host", "owners", "sees"),
    [
        ("    query_other_jobs = True\n", NOBODY, "login", [], True),
        ("    query_other_jobs = False\n", 0, "login", [], False),
        ("    comment = query_other_jobs = True\n", 0, "login", [], False),
        ("", 0, "login", ["root"], False),
        ("    managers = root@login\n", 0, "login", [], False),
        ("    managers = root@login\n", 0, "login", ["nobody"], True),
        ("", 0, "srv", [], True),
        ("", NOBODY, "srv", ["nobody"], False),
        ("    server_host = standby.example.test\n", 0, "srv", [], False),
    ],
)
def test_pbs_listing_is_complete_only_on_proof(name, settings, uid, host, owners, sees):
    scheduler = server(name, *(("7.srv", owner) for owner in owners), settings=settings, uid=uid, host=host)

    assert scheduler.sees_every_job() is sees


@pytest.mark.parametrize("name", ["pbs", "torque"])
def test_pbs_job_that_is_hidden_is_told_from_one_that_is_gone(name):
    hidden = server(name, uid=NOBODY, by_id="qstat: Unauthorized Request  7.srv")
    gone = server(name, uid=NOBODY, by_id="qstat: Unknown Job Id 7.srv")

    assert gone.jobs([gone.parse_id("7")]) == []
    with pytest.raises(SchedulerError, match=r"hides job 7 from .* on login"):
        hidden.jobs([hidden.parse_id("7")])


@pytest.mark.parametrize("name", ["pbs", "torque"])
def test_user_whose_jobs_may_be_hidden_is_not_said_to_have_none(name):
    assert server(name).jobs(owner="root") == []
    with pytest.raises(SchedulerError, match="may hide nobody's jobs"):
        server(name).jobs(owner="nobody")


@pytest.mark.parametrize(
    ("settings", "sees"),
    [
        ("ADMINCFG[1]   USERS=moab,root  SERVICES=ALL\n", True),
        ("ADMIN3        moab root\n", True),
        ("ADMINCFG[1]   USERS=moab\nADMINCFG[5]   USERS=root\n", False),
        (Output(1, "", "not authorized"), False),
    ],
)
def test_moab_shows_every_job_to_root_only_if_root_is_an_administrator(settings, sees):
    moab = scripted("moab", {"showconfig": settings})
    moab.head.facts = moab.head.facts._replace(uid=0)

    assert moab.sees_every_job() is sees


@pytest.mark.parametrize("name", ["pbs", "torque"])
@pytest.mark.parametrize(("typed", "meant"), [("83", ["83[]"]), ("9[]", ["9"]), ("9[2].srv", ["9"]), ("8", [])])
def test_id_without_its_brackets_or_with_needless_ones_gets_a_hint(name, typed, meant):
    scheduler = server(name, ("83[1].srv", "root"), ("9.srv", "root"))

    assert scheduler.similar_ids(scheduler.parse_id(typed)) == meant


def bkill(complaint):
    running = json.dumps({"JOBS": 1, "RECORDS": [{"JOBID": "50", "JOB_NAME": "x", "STAT": "RUN", "USER": "root"}]})
    lsf = scripted("lsf", {"bjobs": running, "bkill": Output(255, "", complaint)})
    return lsf.delete([lsf.parse_id("50"), lsf.parse_id("44")])


def test_lsf_kill_that_is_in_progress_is_no_refusal():
    assert "in progress" in bkill("Job <50>: Operation is in progress\nJob <44>: Job has already finished\n").words


@pytest.mark.parametrize("complaint", ["", "Job <44>: Operation is in progress\nJob <50>: User permission denied\n"])
def test_lsf_kill_with_any_other_complaint_is_a_refusal(complaint):
    with pytest.raises(SchedulerError, match="bkill failed"):
        bkill(complaint)
