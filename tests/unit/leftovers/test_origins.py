"""Whose a process is by where and when it was born. Job 7 held node1 and node2 for 100 s from STARTED."""

import sqlite3

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide import origins
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.runs import Run
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.snapshot import Connection
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import job_history

from tests.unit.simulation import SLURMD, ended, row, why
from tests.unit.tables import BOB, JOB, NOW, OTHER, STARTED, variables

NODE1, OUTSIDE = "10.0.0.1", "10.9.9.9"
LATER = STARTED + 500
LOGIN = {"command": "bash", "tty": True}
RANK = {**variables(JOB), "PMI_RANK": "1"}

# What is on node2, what else there is, and what a sweep makes of it.
CASES = {
    "ssh from the job's host": ({"source": NODE1}, {}, "ended"),
    "ssh from its own host": ({"source": "127.0.0.1"}, {}, "ended"),
    "born later in a session of the job's": ({"source": NODE1, "born": LATER, "since": STARTED + 5}, {}, "ended"),
    "two candidates, both over": ({"source": NODE1}, {"rows": [ended(OTHER)]}, "ended"),
    "a newer job is alive": ({"source": NODE1}, {"rows": [row(OTHER, started=LATER)]}, "ended"),
    "another user's older job is alive": ({"source": NODE1}, {"rows": [row(OTHER, owner="bob")]}, "ended"),
    "a newer login on the source": ({"source": NODE1}, {"node1": {**LOGIN, "born": LATER}}, "ended"),
    "a rank's variables choose": ({"source": NODE1, "env": RANK}, {"rows": [row(OTHER)]}, "ended"),
    "ssh from outside": ({"source": OUTSIDE}, {}, "nothing ties it"),
    "before the job": ({"source": NODE1, "born": STARTED - 5}, {}, "nothing ties it"),
    "after the job": ({"source": NODE1, "born": LATER}, {}, "nothing ties it"),
    "another user's": ({"source": NODE1, "uid": BOB}, {}, "nothing ties it"),
    "the source is a login host too": ({"source": NODE1}, {"login_hosts": ["node1"]}, "nothing ties it"),
    "the source is in a range of login hosts": ({"source": NODE1}, {"login_hosts": ["node[0-1]"]}, "nothing ties it"),
    "a login host has the source's address": ({"source": NODE1}, {"login_hosts": [NODE1]}, "nothing ties it"),
    "its host's clock is wrong": ({"source": NODE1}, {"clock": 2}, "nothing ties it"),
    "its source's clock is wrong": ({"source": NODE1}, {"clock": 1}, "nothing ties it"),
    "an older job is alive": ({"source": NODE1}, {"rows": [row(OTHER)]}, "also claimed by slurm job 8"),
    "a later job used the same connection": (
        {"source": NODE1, "born": LATER, "since": STARTED + 5},
        {"rows": [row(OTHER, started=LATER - 9)]},
        "also claimed",
    ),
    "another scheduler's job is on the source": (
        {"source": NODE1},
        {"job": Run("gridengine", "3")},
        "also claimed by gridengine",
    ),
    "an older login on the source": ({"source": NODE1}, {"node1": LOGIN}, "a live login"),
    "it had a terminal": ({"source": NODE1, "env": {"SSH_TTY": "/dev/pts/1"}}, {}, "had a terminal"),
    "a multiplexer": ({"source": NODE1, "command": "tmux"}, {}, "multiplexer"),
    "variables in an ssh from outside": ({"source": OUTSIDE, "env": variables(JOB)}, {}, "not known to be"),
    "variables after the job": ({"source": NODE1, "born": LATER, "env": variables(JOB)}, {}, "after the job had ended"),
    "variables in a later job's ssh": (
        {"source": NODE1, "born": LATER, "env": variables(JOB)},
        {"rows": [row(OTHER, started=LATER - 9)]},
        "also claimed",
    ),
}


@pytest.mark.parametrize(("process", "more", "expected"), CASES.values(), ids=CASES)
@pytest.mark.parametrize("hosts", [None, ["node2"]], ids=["fleet", "slice"])
def test_what_an_ssh_left(fleet, hosts, process, more, expected):
    fleet.accounts, fleet.rows = [ended()], more.get("rows", []) + [ended()] * ("rows" in more)
    fleet.settings["login_hosts"] = more.get("login_hosts", [])
    pid = fleet[2].ssh_session(**process)
    if "node1" in more:
        fleet[1].add(**more["node1"])
    if "job" in more:
        fleet[1].job(more["job"])
    if "clock" in more:
        fleet[more["clock"]].traits = {"booted": 300}
    result, reason = why(fleet.sweep(hosts=hosts), "node2", pid)
    assert (result == "ended") if expected == "ended" else (result, expected in reason) == ("left", True), reason


@pytest.mark.parametrize(
    ("process", "is_ended"),
    [
        ({}, True),
        ({"born": LATER}, False),
        ({"born": LATER, "env": variables(JOB)}, False),
        ({"born": LATER, "env": variables(JOB), "forked": True}, True),
        ({"cgroup": "0::/system.slice/gridengine-exec.service\n"}, False),
        ({"cgroup": "0::/user.slice/user-2001.slice/user@2001.service/app.slice/x.service\n"}, False),
        ({"cgroup": ""}, False),
    ],
)
def test_what_the_scheduler_started_and_time_alone_ties_nothing(fleet, process, is_ended):
    fleet.accounts = [ended()]
    fleet[2].add("worker", **{"cgroup": SLURMD, **process})
    assert fleet.sweep()["changed"] == is_ended


def test_without_systemd_the_connection_says_where_it_came_from_unless_it_was_inherited(fleet):
    fleet.accounts = [ended()]
    worker = fleet[2].add("worker", env={"SSH_CONNECTION": f"{NODE1} 40000 10.0.0.2 22"})
    fleet[2].add("inherited", env={"SSH_CONNECTION": f"{NODE1} 40001 {OUTSIDE} 22"})
    fleet.sweep()
    assert fleet.signalled() == {("node2", worker)}


@pytest.mark.parametrize(
    ("first", "second", "is_ended"),
    [
        ({"id": "7+0"}, {"id": "7+1", "number": "7"}, True),
        ({"id": "7+0"}, {"id": "7+1", "number": "7", "at": STARTED + 1}, False),
        ({"id": "7+0"}, {"id": "8+0"}, False),
        ({"id": "7_0"}, {"id": "7_1", "number": "7"}, False),
    ],
)
def test_ssh_from_one_component_to_another_is_the_jobs_and_between_tasks_is_not(fleet, first, second, is_ended):
    fleet.accounts = [ended(hosts=("node1",), **first), ended(OTHER, hosts=("node2",), **second)]
    fleet[2].ssh_session(NODE1)
    assert fleet.sweep()["changed"] == is_ended


def test_far_end_of_a_live_connection_goes_with_whoever_holds_it(fleet):
    fleet.accounts, connection = [ended()], f"{NODE1} 40000 10.0.0.2 22"
    fleet[1].add("ssh node2", connection=connection)
    fleet[2].add("worker", env={"SSH_CONNECTION": connection})
    assert not fleet.sweep()["changed"]


def test_accounts_that_name_only_the_first_host_vouch_for_an_ssh_from_it(fleet):
    fleet.accounts = [ended(hosts=("node1",), has_unnamed_hosts=True)]
    worker = fleet[2].ssh_session(NODE1)
    fleet[2].add("local", cgroup=SLURMD)
    fleet.clean("7")
    assert fleet.signalled() == {("node2", worker)}


def test_cleanup_of_a_job_that_is_gone_visits_only_its_hosts(fleet):
    fleet.accounts = [ended(hosts=("node2",))]
    fleet[2].add("worker", cgroup=SLURMD)
    for ended_now in (1, 0):
        result = fleet.clean("7")
        assert (result["hosts"]["asked"], len(result["processes"]), result["jobs"][0]["found"]) == (
            ["node2"],
            ended_now,
            True,
        )


def test_record_of_an_earlier_job_with_the_same_id_decides_neither_hosts_nor_owner(fleet):
    fleet.rows = [row(hosts=("node1",), owner="bob")]
    fleet[1].job(uid=BOB)
    fleet.after_delete = lambda: fleet[1].remove(2)
    fleet.clean("7")
    rank = fleet[2].add("rank", env=variables(JOB), born=NOW)
    assert why(fleet.clean("7"), "node2", rank)[0] == "ended"


@pytest.mark.parametrize(
    ("how", "is_known"), [({}, True), ({"dry_run": True, "via": "timer"}, True), ({"dry_run": True}, False)]
)
def test_sweeps_keep_history_where_there_are_no_accounts_but_a_persons_dry_run_writes_nothing(
    fleet, tmp_path, how, is_known
):
    fleet.rows = [row()]
    worker = fleet[2].ssh_session(NODE1)
    assert (fleet.sweep(**how)["processes"], bool(list(tmp_path.iterdir()))) == ([], is_known)
    fleet.rows = []
    result = fleet.clean("7")
    assert (why(result, "node2", worker)[0] == "ended", any("No history" in note for note in result["notes"])) == (
        is_known,
        not is_known,
    )


def test_sweep_that_finds_nothing_asks_the_accounts_nothing(fleet):
    fleet.accounts, fleet.rows = [], [row()]
    fleet[1].job()
    fleet[2].ssh_session(NODE1)
    assert (fleet.sweep()["processes"], fleet.asked_accounts) == ([], 0)


def test_history_that_cannot_be_used_is_a_note(fleet, tmp_path):
    (tmp_path / job_history.FILE).write_text("not a database" * 100)
    rank = fleet[1].add("rank", env=variables(JOB))
    result = fleet.sweep()
    assert (why(result, "node1", rank)[0], result["failed"]) == ("ended", False)
    assert all(job_history.FILE in note for note in result["notes"]) and result["notes"]


def stored(number):
    run = {"job": str(number), "task": "", "started": number, "number": str(number), "label": str(number), "uid": 1}
    return {**run, "hosts": "node1", "held_until": 2 * number, "over_by": None, "has_unnamed_hosts": False}


def test_history_finds_runs_of_every_length_keeps_the_newest_and_loses_nothing_to_a_crash(fleet, tmp_path, monkeypatch):
    job_history.record("c", [stored(number) for number in range(1, 3000)], None)
    found = job_history.look_up("c", [(1, 1000), (2, 1000)], [])["runs"]
    assert sorted(run["started"] for run in found) == list(range(499, 1003))
    with pytest.raises(Exception, match="cannot be used"):
        job_history.record("c", [stored(5000), {**stored(5001), "hosts": object()}], None)
    assert job_history.look_up("c", [], ["5000"])["runs"] == []
    monkeypatch.setattr(job_history, "LARGEST", 1)
    job_history.record("c", [stored(3000)], None)
    assert [run["job"] for run in job_history.look_up("c", [], ["1", "3000"])["runs"]] == ["3000"]
    assert (tmp_path / job_history.FILE).stat().st_mode & 0o077 == 0


def test_history_of_a_later_version_is_left_untouched(fleet, tmp_path):
    sqlite3.connect(tmp_path / job_history.FILE).execute("PRAGMA user_version = 2").connection.close()
    assert "is of version 2" in fleet.sweep()["notes"][0]


@pytest.mark.parametrize(("client", "is_ended"), [("a live job", False), ("outside", False), ("the same job", True)])
def test_server_is_spared_while_something_that_stays_is_connected(fleet, client, is_ended):
    server = fleet[1].add("redis", env=variables(JOB))
    child = fleet[1].add("worker", server)
    fleet[1].connections = [Connection(server, f"{NODE1} 6379", "10.0.0.2 50000", accepted=True)]
    if client != "outside":
        fleet.rows = [ended(), row(OTHER)]
        pid = fleet[2].job(OTHER) if client == "a live job" else fleet[2].add("rank", env=RANK)
        fleet[2].connections = [Connection(pid, "10.0.0.2 50000", f"{NODE1} 6379")]
    result = fleet.sweep()
    assert [why(result, "node1", pid)[0] == "ended" for pid in (server, child)] == [is_ended] * 2


@pytest.mark.parametrize("is_used", [False, True])
def test_jobs_shared_ssh_and_its_far_end_go_unless_another_uses_it(fleet, is_used):
    fleet.accounts, connection = [ended()], f"{NODE1} 40000 10.0.0.2 22"
    master = fleet[1].add("ssh:", name="ssh", env=variables(JOB), connection=connection)
    fleet[1].details[master] = fleet[1].details[master]._replace(command="ssh: /tmp/mux [mux]")
    fleet[2].add("worker", env={"SSH_CONNECTION": connection})
    if is_used:
        fleet[1].connections = [Connection(master, "unix 1", "unix 2", accepted=True)]
    assert fleet.sweep()["counts"]["ended"] == (0 if is_used else 2)


@pytest.mark.parametrize(
    ("address", "spelled"),
    [("::ffff:10.0.0.1", NODE1), ("fe80::1%ib0", "fe80" + "0" * 27 + "1"), ("node1", "node1"), ("a:b", "a:b")],
)
def test_source_is_spelled_as_a_survey_spells_a_hosts_addresses(address, spelled):
    assert origins.spelled_as_a_survey_does(address) == spelled


@pytest.mark.parametrize(("other", "expected"), [(ended(OTHER), "ended"), (row(OTHER), "left")], ids=["over", "alive"])
def test_earlier_run_that_history_lacks_is_cleaned_unless_a_live_job_was_there_too(fleet, other, expected):
    fleet.rows = [row(restarts=1, started=LATER), other]
    fleet[1].job(born=LATER)
    pid = fleet[2].ssh_session(source=NODE1, env=variables(JOB))
    result, reason = why(fleet.clean("7", leftovers_only=True), "node2", pid)
    assert result == expected, reason
