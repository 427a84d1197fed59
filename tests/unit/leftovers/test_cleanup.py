"""A cleanup, from the listing to the report, on a simulated cluster."""

import math
import signal

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.runs import Run
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.snapshot import HostSettings
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import (
    HostError,
    JobwardenError,
    SetupError,
    UsageError,
)
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers import targets
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.brakes import Brakes
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.cleanup import report
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.targets import RunSummary
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import reaper
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.base import State

from tests.unit.simulation import Simulated, ended, row, why
from tests.unit.tables import BOB, JOB, NOW, OTHER, STARTED, variables

CONNECTION = "10.0.0.1 40000 10.0.0.2 22"


@pytest.fixture
def worker(fleet):
    """Job 7 runs, and has started this pid on node2 by ssh."""
    fleet.rows = [row()]
    fleet[1].add("ssh node2 worker", fleet[1].job(), connection=CONNECTION)
    return fleet[2].add("worker", env={"SSH_CONNECTION": CONNECTION})


@pytest.mark.parametrize(
    ("job", "supervised_since", "latest"),
    [
        (None, math.inf, math.inf),
        (ended(), math.inf, math.inf),
        (None, STARTED, None),
        (ended(), STARTED, None),
        *((row(state=state), math.inf, None) for state in State if state is not State.ENDED),
        (row(state=State.PENDING, hosts=(), restarts=1), math.inf, NOW - 1),
        (row(state=State.PENDING, hosts=(), restarts=1), STARTED, None),
        (row(restarts=1), math.inf, None),
        (row(restarts=1), STARTED + 9, STARTED - 1),
        (row(restarts=1), STARTED - 9, STARTED - 10),
    ],
)
def test_is_this_job_over_and_until_when_are_its_processes_leftovers(job, supervised_since, latest):
    summary = RunSummary()
    summary.supervised_since = supervised_since
    target = targets.leftovers(JOB, job, summary, NOW)
    assert (target and target.latest) == latest


def test_job_is_deleted_its_processes_are_ended_and_the_chain_is_told(fleet, worker):
    planned = fleet.clean("7", dry_run=True)
    assert (why(planned, "node2", worker)[0], fleet.deletes, fleet.signalled(), fleet.log) == (
        "would end",
        [],
        set(),
        [],
    )
    result = fleet.clean("7")
    assert result["summary"] == "Deleted 1 job, ended 3 processes on 2 hosts. No leftovers on node[1-2]."
    chain = f"ended: pid {worker} on node2 <- ssh from pid 4 on node1 <- step daemon of job 7"
    assert chain in report.lines(result, verbose=True)
    assert [entry["event"] for entry in fleet.log] == ["delete", "signal", "signal", "signal", "leak"]
    assert fleet.asked_accounts == 0


def test_cleanup_that_leaves_a_process_says_where_to_look(fleet, worker):
    fleet[2].add("editor", env=variables(JOB), tty=True)
    *_, advice, _, summary = report.lines(fleet.clean("7"))
    assert advice.endswith(": jobwarden node --scheduler slurm node2")
    assert summary.endswith("Left alive on node[1-2]: 1 spared.")


@pytest.mark.parametrize(
    ("kind", "signals", "result", "complaint"),
    [
        (None, [signal.SIGTERM], "ended", None),
        ("deaf", [signal.SIGTERM, signal.SIGKILL], "ended", None),
        ("immortal", [signal.SIGTERM, signal.SIGKILL], "survived", "of job 7 would not die"),
        ("forbidden", [], "survived", "could not be signalled"),
    ],
)
@pytest.mark.parametrize("grace", [0, 5])
def test_term_comes_first_and_only_the_kernel_says_that_a_process_is_gone(
    fleet, worker, grace, kind, signals, result, complaint
):
    if kind:
        getattr(fleet[2], kind).add(worker)
    found = fleet.clean("7", grace=grace)
    assert list(dict.fromkeys(number for _, number in fleet[2].signals)) == signals
    assert (why(found, "node2", worker)[0], found["failed"]) == (result, bool(complaint))
    assert (complaint or "No leftovers") in found["msg"]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"owner": "alice"}, "add --all"),
        ({"all_jobs": True}, "name that user"),
        ({}, "name a job"),
        ({"owner": "alice", "all_jobs": True, "force": True, "leftovers_only": True}, "force removes"),
        ({"owner": "alice", "all_jobs": True, "grace": -1}, "negative"),
        ({"owner": "alice", "all_jobs": True, "unattended": True}, "only a person"),
    ],
)
def test_wrong_call_changes_nothing(fleet, worker, options, complaint):
    with pytest.raises(UsageError, match=complaint):
        fleet.clean(**options)
    assert (fleet.deletes, fleet.signalled()) == ([], set())


def test_all_jobs_and_jobs_of_several_owners_are_confirmed_first(fleet, worker):
    fleet.rows.append(row(OTHER, State.PENDING, hosts=(), owner="bob"))
    asked = []

    def refuse(jobs):
        asked.append([job["job"] for job in jobs])
        raise JobwardenError("not confirmed")

    for jobs, options in ((["7", "8"], {}), ([], {"owner": "alice", "all_jobs": True})):
        with pytest.raises(JobwardenError, match="not confirmed"):
            fleet.clean(*jobs, confirm=refuse, **options)
    with pytest.raises(JobwardenError, match="belongs to bob"):
        fleet.clean("8", owner="alice")
    assert (asked, fleet.deletes) == ([["7", "8"], ["7"]], [])
    assert fleet.clean("8", confirm=refuse)["jobs"][0]["deleted"]
    assert fleet.clean(owner="alice", all_jobs=True, confirm=asked.append)["jobs"][0]["deleted"]
    assert fleet.clean(owner="bob", all_jobs=True)["summary"] == "The user has no jobs. Nothing changed."


def test_host_that_an_admin_can_mend_stops_the_delete_and_a_dead_one_does_not(fleet, worker):
    fleet.failing["node2"] = SetupError("node2", "it has no Python")
    with pytest.raises(JobwardenError, match=r"no Python\. Nothing was changed"):
        fleet.clean("7")
    fleet.cut_off("node2")
    result = fleet.clean("7")
    assert (result["jobs"][0]["deleted"], result["failed"], result["hosts"]["unreachable"]) == (True, True, ["node2"])
    fleet.failing.clear()
    assert why(fleet.clean(owner="alice", all_jobs=True), "node2", worker) == ("ended", "started by the job's ssh")


def test_refused_job_is_not_signalled_and_the_one_that_went_is_cleaned(fleet, worker):
    fleet.rows.append(row(OTHER))
    others = fleet[1].job(OTHER)
    fleet.refuses = {"8"}
    result = fleet.clean("7", "8")
    assert [job["deleted"] for job in result["jobs"]] == [True, False]
    assert (("node2", worker) in fleet.signalled(), ("node1", others) in fleet.signalled()) == (True, False)
    assert "Job 8 was not deleted" in result["msg"]
    assert "No process was signalled" in fleet.clean("8")["msg"]


@pytest.mark.parametrize("can_force", [True, False])
def test_forced_delete_follows_a_refused_one_once_the_processes_are_gone(fleet, worker, monkeypatch, can_force):
    monkeypatch.setattr(Simulated, "can_force", can_force)
    monkeypatch.setattr(
        "ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.cleanup.queue._FORCE_PATIENCE", 0
    )
    fleet.refuses = {"7"}
    result = fleet.clean("7", force=True)
    assert fleet.deletes == [(["7"], False), (["7"], True)][: 1 + can_force]
    assert (result["failed"], result["jobs"][0]["deleted"], bool(fleet.signalled())) == (
        not can_force,
        can_force,
        can_force,
    )


def test_job_that_stays_listed_fails_a_wait(fleet, worker):
    fleet.after_delete = lambda: fleet.rows.append(row(state=State.ENDING))
    result = fleet.clean("7", wait=0.01)
    assert result["msg"] == "job 7 is stuck in ENDING, held by node1. It did not leave the queue within 0.01 s."
    assert "still listed as ENDING, held by node1" in report.lines(result)[0]


def test_refused_job_is_not_waited_for_nor_said_to_have_been(fleet, worker):
    fleet.refuses = {"7"}
    result = fleet.clean("7", wait=120)
    assert result["msg"] == "job cancel in progress. Job 7 was not deleted. No process was signalled."


def test_head_that_stops_answering_after_the_delete_hides_nothing(fleet, worker):
    fleet.after_delete = lambda: fleet.failing.update(head=HostError("head", "the connection closed"))
    result = fleet.clean("7")
    assert (result["changed"], result["failed"], why(result, "node2", worker)[0]) == (True, True, "ended")
    assert {each["user"] for each in result["processes"]} == {"alice"}


def test_interrupt_after_the_delete_is_reported(fleet, worker):
    def interrupt():
        raise KeyboardInterrupt

    fleet.after_delete = interrupt
    result = fleet.clean("7")
    assert (result["interrupted"], result["changed"]) == (True, True)
    assert result["msg"] == "Interrupted. No process was signalled. Run again to finish."


def test_host_outside_the_limit_is_read_and_not_signalled(fleet, worker):
    result = fleet.clean("7", may_signal=lambda host: host != "node1")
    assert (fleet.signalled(), "the limit leaves out node1" in result["msg"]) == ({("node2", worker)}, True)


def test_job_that_starts_between_the_listing_and_the_delete_is_followed(fleet):
    fleet.rows = [row(state=State.PENDING, hosts=())]
    fleet.after_delete = lambda: (fleet[2].job(), fleet.rows.append(row(state=State.ENDING, hosts=("node2",))))
    assert why(fleet.clean("7"), "node2", 3)[0] == "ended"


def test_worker_that_starts_between_the_survey_and_the_delete_is_ended(fleet, worker):
    late = []
    fleet.after_delete = lambda: late.append(fleet[2].ssh_session("10.0.0.1", born=NOW))
    result = fleet.clean("7")
    assert why(result, "node2", late[0]) == ("ended", "started by ssh from the job's host during the job")


def test_cleanup_from_inside_the_job_is_refused(fleet, monkeypatch):
    monkeypatch.setattr(
        "ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.cleanup.workflow.is_this_host",
        lambda host: True,
    )
    fleet.rows = [row()]
    fleet[1].own = [fleet[1].add("jobwarden", fleet[1].job())]
    with pytest.raises(JobwardenError, match="running inside job 7"):
        fleet.clean("7")


def test_id_of_which_nothing_is_found_is_not_called_clean(fleet, monkeypatch):
    monkeypatch.setattr(Simulated, "similar_ids", lambda *_: ["83[]"])
    result = fleet.clean("83")
    assert (result["jobs"][0]["found"], result["failed"]) == (False, False)
    assert result["summary"].endswith("nothing of that id was found on any host asked. Did you mean 83[]?")


def test_gone_job_of_several_users_needs_an_owner(fleet):
    alices, _ = fleet[1].add("rank", env=variables(JOB)), fleet[1].add("rank", uid=BOB, env=variables(JOB))
    assert "(alice, bob)" in fleet.clean("7")["msg"]
    fleet.clean("7", owner="alice")
    assert fleet.signalled() == {("node1", alices)}


def test_supervisor_that_outlives_its_job_keeps_the_host_from_being_clean(fleet):
    fleet[1].job()
    assert "its shepherd or step daemon is alive" in fleet.clean("7", leftovers_only=True)["msg"]
    result = fleet.clean("7")
    assert "has outlived job 7" in result["msg"]
    assert [(each["host"], each["supervisor"]) for each in result["stuck_processes"]] == [("node1", True)]


def test_requeued_job_that_is_still_starting_is_left_for_another_run(fleet):
    fleet.rows = [row(restarts=1, started=STARTED + 50)]
    earlier = fleet[2].add("rank", env=variables(JOB))
    assert "nothing shows yet when its new run began" in fleet.clean("7", leftovers_only=True, hosts=["node2"])["msg"]
    fleet[1].job(born=STARTED + 50)
    fleet.clean("7", leftovers_only=True, unattended=True, hosts=["node2"])
    assert fleet.signalled() == {("node2", earlier)}


def test_forgotten_task_of_an_array_is_named_and_not_guessed(fleet):
    task = {"SLURM_ARRAY_JOB_ID": "5", "SLURM_ARRAY_TASK_ID": "1"}
    fleet[1].add("rank", env={**variables(JOB), **task})
    assert "To end them, clean job 7" in fleet.clean("5")["msg"]
    fleet.accounts = [ended(id="5_1", number="5")]
    assert fleet.clean("5_1")["processes"][0]["job"] == "5_1"


@pytest.mark.parametrize("by", ["the head's pause", "the host's pause", "its settings", "its brakes"])
def test_unattended_cleanup_only_reports_when_held_back(fleet, by):
    fleet[1].add("rank", env=variables(JOB))
    fleet.paused = by == "the head's pause"
    fleet[1].traits = {"paused": by == "the host's pause", "settings": HostSettings(enforce=by != "its settings")}
    result = fleet.clean("7", leftovers_only=True, unattended=True, brakes=lambda host: Brakes(by != "its brakes"))
    assert (fleet.signalled(), result["changed"], len(result["processes"])) == (set(), False, 1)
    assert "No leftovers" not in result["summary"]
    assert fleet.clean("7")["changed"]


@pytest.mark.parametrize(("shell", "is_ended"), [("bash script.sh", True), ("bash", False)])
def test_ssh_from_salloc_at_a_terminal_is_the_jobs_only_if_a_script_made_it(fleet, shell, is_ended):
    fleet.rows = [row(hosts=("node2",), session="node1")]
    above = fleet[1].add(shell, fleet[1].add("salloc", tty=True), env=variables(JOB), tty=True)
    fleet[1].add("ssh node2 worker", above, env=variables(JOB), tty=True, connection=CONNECTION)
    worker = fleet[2].add("worker", env={"SSH_CONNECTION": CONNECTION})
    result = fleet.clean("7")
    assert fleet.signalled() == ({("node2", worker)} if is_ended else set())
    assert ("may still be starting processes" in result["msg"]) == is_ended


def test_ssh_to_a_host_outside_the_job_is_mentioned_and_hidepid_is_never_called_clean(fleet):
    fleet.rows = [row(hosts=("node1",))]
    fleet[1].add("ssh node2", fleet[1].job(), connection=CONNECTION)
    fleet[1].traits = {"is_partial": True}
    result = fleet.clean("7")
    assert "ssh connections to 10.0.0.2" in result["notes"][0]
    assert result["summary"].endswith("hidepid may hide some of your processes; root sees them all.")


def test_thousands_of_tasks_are_cleaned_with_each_host_told_only_of_its_own(fleet):
    runs = [Run("slurm", str(number)) for number in range(100, 250)]
    fleet.rows = [row(run, hosts=(f"node{1 + int(run.job) % 2}",)) for run in runs]
    for run in runs:
        fleet[1 + int(run.job) % 2].job(run)
    result = fleet.clean(owner="alice", all_jobs=True)
    assert (len(fleet.signalled()), report.lines(result)[40]) == (150, "and 110 more jobs")


@pytest.mark.parametrize("rows", [[], [ended()]], ids=["forgotten", "listed as ended"])
@pytest.mark.parametrize("leftovers_only", [False, True])
@pytest.mark.parametrize("dry_run", [False, True])
def test_supervisor_with_no_child_left_keeps_the_host_from_being_clean(fleet, rows, leftovers_only, dry_run):
    fleet.rows = rows
    fleet[1].lone_supervisor()
    result = fleet.clean("7", leftovers_only=leftovers_only, dry_run=dry_run)
    assert (result["failed"], [each["host"] for each in result["stuck_processes"]]) == (True, ["node1"])


@pytest.mark.parametrize("state", ["S", "D"])
def test_completing_jobs_supervisor_fails_the_cleanup_only_if_it_is_stuck(fleet, state):
    fleet.rows = [row(state=State.ENDING)]
    fleet[1].lone_supervisor(state)
    assert fleet.clean("7")["failed"] == (state == "D")


def test_job_that_is_already_completing_is_not_deleted_or_logged_again(fleet):
    fleet.rows = [row(state=State.ENDING)]
    assert fleet.clean("7")["summary"].startswith("Nothing changed.")
    assert (fleet.deletes, fleet.log) == ([], [])
    fleet.rows += [row(OTHER), row(Run("slurm", "9"), State.ENDING, requeuing=True)]
    fleet.clean("7", "8", "9")
    assert (fleet.deletes, [entry["job"] for entry in fleet.log]) == ([(["8", "9"], False)], ["8", "9"])


def test_completing_job_that_is_requeued_during_the_cleanup_is_deleted(fleet):
    fleet.rows = [row(state=State.ENDING), row(OTHER)]

    def requeue():
        fleet.rows = [job._replace(state=State.PENDING, hosts=(), restarts=1) for job in fleet.rows]

    fleet.after_delete = requeue
    result = fleet.clean("7", "8")
    assert ([job["deleted"] for job in result["jobs"]], result["failed"], fleet.rows) == ([True, True], False, [])


def test_dry_run_shows_the_delete_that_would_be_refused(fleet, monkeypatch):
    fleet.rows = [row(hosts=("node1",)), row(OTHER, hosts=("node2",))]
    kept, doomed = fleet[1].job(), fleet[2].job(OTHER)
    monkeypatch.setattr(Simulated, "refusals", lambda _, selectors: {selectors[0]: "more would go."})
    result = fleet.clean("7", "8", dry_run=True)
    assert ([job["deleted"] for job in result["jobs"]], result["failed"]) == ([False, True], True)
    assert [each["message"] for each in result["problems"]] == ["more would go. Job 7 would not be deleted."]
    assert (why(result, "node1", kept), why(result, "node2", doomed)[0]) == (None, "would end")
    assert (fleet.deletes, fleet.log, fleet.signalled()) == ([], [], set())


@pytest.fixture
def exiting_supervisor(fleet):
    """Job 7's step daemon on node1 exits just after the first survey."""
    fleet[1].lone_supervisor()
    (supervisor,) = fleet[1].supervisions
    fleet[1].after_survey = lambda: supervisor in fleet[1].stats and fleet[1].remove(supervisor)


@pytest.mark.parametrize("rows", [[], [ended()]], ids=["forgotten", "listed as ended"])
def test_job_is_cleaned_once_its_supervisor_has_exited(fleet, exiting_supervisor, rows):
    fleet.rows = rows
    worker = fleet[2].add("worker", env=variables(JOB))
    result = fleet.clean("7", leftovers_only=True)
    assert (result["failed"], why(result, "node2", worker)[0]) == (False, "ended")


def test_exiting_supervisor_hides_no_process_that_stays(fleet, exiting_supervisor):
    fleet.rows = [ended()]
    fleet[2].add("worker")
    result = fleet.clean("7", leftovers_only=True)
    assert (result["failed"], result["summary"]) == (False, "Nothing changed. Left alive on node[1-2]: 1 stray.")


@pytest.mark.parametrize("dry_run", [False, True])
def test_exiting_supervisor_fails_nothing_beside_another_jobs_leftover(fleet, exiting_supervisor, dry_run):
    fleet.rows = [ended(), ended(OTHER)]
    fleet[1].add("worker", env=variables(OTHER))
    assert not fleet.clean("7", "8", leftovers_only=True, dry_run=dry_run)["failed"]


def test_slow_first_scan_takes_nothing_from_the_grace(fleet, worker, monkeypatch):
    scan, send, sent_at = reaper.survey, fleet[2].send, {}
    fleet[2].deaf.add(worker)

    def slow_until_term(*arguments, **options):
        if not sent_at:
            reaper.signals.wait([(worker, fleet[2].start_time(worker))], 4)  # which moves the simulated clock
        return scan(*arguments, **options)

    def timed_send(pid, start, *numbers):
        sent_at.setdefault(numbers[0], reaper.time.monotonic())
        return send(pid, start, *numbers)

    monkeypatch.setattr(reaper, "survey", slow_until_term)
    monkeypatch.setattr(fleet[2], "send", timed_send)
    fleet.clean("7", grace=3)
    assert sent_at[signal.SIGKILL] - sent_at[signal.SIGTERM] == 3


def test_kill_is_sent_however_slow_the_scans_are(fleet, worker, monkeypatch):
    scan = reaper.survey
    fleet[2].deaf.add(worker)

    def slow(*arguments, **options):
        reaper.signals.wait([(worker, fleet[2].start_time(worker) or 0)], 60)
        return scan(*arguments, **options)

    monkeypatch.setattr(reaper, "survey", slow)
    assert why(fleet.clean("7", grace=3), "node2", worker)[0] == "ended"
    assert [number for _, number in fleet[2].signals] == [signal.SIGTERM, signal.SIGKILL]


@pytest.mark.parametrize("rows", [[], [ended()]], ids=["forgotten", "listed as ended"])
@pytest.mark.parametrize("exits", [True, False])
def test_evidence_that_goes_with_a_supervisor_is_kept_and_used_only_once_it_has_gone(fleet, rows, exits):
    fleet.rows, node = rows, fleet[1]
    script = node.job()
    going = [node.add("ssh node2 worker", script, connection=CONNECTION), script, node.stats[script].ppid]
    local, remote = node.add("helper", script), fleet[2].add("worker", env={"SSH_CONNECTION": CONNECTION})
    node.after_survey = lambda: [node.remove(pid) for pid in going if exits and pid in node.stats]
    assert fleet.clean("7", leftovers_only=True)["failed"] != exits
    assert fleet.signalled() == ({("node1", local), ("node2", remote)} if exits else set())


def test_supervisor_that_stays_keeps_no_other_job_on_its_host_from_being_cleaned(fleet, exiting_supervisor):
    fleet.rows = [ended(), ended(OTHER)]
    fleet[1].remove(fleet[1].job(OTHER))
    worker = fleet[2].add("worker", env=variables(JOB))
    result = fleet.clean("7", "8", leftovers_only=True)
    assert (why(result, "node2", worker)[0], "job 7" in result["msg"], result["failed"]) == ("ended", False, True)


def test_process_of_two_supervised_jobs_is_spared_when_only_one_supervisor_exits(fleet, exiting_supervisor):
    fleet.rows = [ended(), ended(OTHER)]
    fleet[1].job(OTHER)
    worker = fleet[2].ssh_session("10.0.0.1")
    result = fleet.clean("7", "8", leftovers_only=True)
    assert why(result, "node2", worker) == ("left", "also claimed by slurm job 8")
