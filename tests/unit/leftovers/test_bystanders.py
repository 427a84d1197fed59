"""What looks like a job's by its birth and is not, and the reverse. Job 7 held node1 and node2 from STARTED."""

import time

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.base import State

from tests.unit.simulation import HEAD_ADDRESS, SLURMD, Simulated, ended, row, why
from tests.unit.tables import BOB, JOB, NOW, OTHER, STARTED, variables

NODE1, OUTSIDE = "10.0.0.1", "10.9.9.9"
CONNECTION = f"{NODE1} 40000 10.0.0.2 22"
LATER = STARTED + 500


def connected(node, **more):
    """Add a command whose ssh from node1 is still open."""
    sshd = node.add("sshd", uid=0)
    return node.ssh_session(NODE1, parent=sshd, env={"SSH_CONNECTION": CONNECTION}, **more)


@pytest.mark.parametrize(
    ("submitted_by", "is_ended"), [(f"{OUTSIDE} 50000 10.0.0.100 22", True), (CONNECTION, False)], ids=["job", "own"]
)
def test_terminal_that_a_job_was_submitted_from_is_not_its_ranks(fleet, submitted_by, is_ended):
    fleet.accounts = [ended()]
    inherited = {"SSH_TTY": "/dev/pts/3", "SSH_CONNECTION": submitted_by}
    fleet[2].ssh_session(NODE1, env={**variables(JOB), "PMI_RANK": "1", **inherited})
    assert fleet.sweep()["changed"] == is_ended


@pytest.mark.parametrize("holder", ["another user", "nobody that was surveyed"])
def test_open_ssh_that_none_of_the_owners_programs_holds_is_not_the_jobs(fleet, holder):
    fleet.accounts = [ended()]
    if holder == "another user":
        fleet[1].add("ssh alice@node2", uid=BOB, connection=CONNECTION)
    pid = connected(fleet[2])
    assert why(fleet.sweep(), "node2", pid) == ("left", "its ssh is still open, and the job does not hold it")


def test_open_ssh_from_a_host_that_has_rebooted_since_is_the_jobs(fleet):
    fleet.accounts, fleet[1].traits = [ended()], {"booted": LATER, "uptime": 500}
    pid = connected(fleet[2])
    assert why(fleet.sweep(), "node2", pid)[0] == "ended"


def test_login_without_a_shell_could_have_made_the_connection(fleet):
    """As with ProxyJump, or a forwarded port."""
    fleet.accounts = [ended()]
    fleet[1].ssh_session(OUTSIDE, "sshd-session", parent=fleet[1].add("sshd-session", uid=0))
    pid = fleet[2].ssh_session(NODE1, born=STARTED + 20)
    assert "a live login" in why(fleet.sweep(), "node2", pid)[1]


@pytest.mark.parametrize("born", [STARTED + 20, LATER], ids=["during the job", "after it"])
def test_variables_do_not_condemn_what_a_persons_open_ssh_detached(fleet, born):
    fleet.accounts = [ended()]
    shell = fleet[1].add("bash", tty=True)
    fleet[1].add("ssh node2", shell, connection=CONNECTION, born=born)
    fleet[2].ssh_session(NODE1, born=born, env={**variables(JOB), "SSH_CONNECTION": CONNECTION})
    assert not fleet.sweep()["changed"]


@pytest.mark.parametrize("way_in", ["multiplexer", "ssh master"])
def test_what_was_started_after_the_job_in_a_session_that_others_can_enter_is_not_the_jobs(fleet, way_in):
    fleet.accounts, env = [ended()], {"SSH_CONNECTION": CONNECTION}
    if way_in == "multiplexer":
        fleet[2].add("tmux", env=env)
    else:
        master = fleet[1].add("ssh:", name="ssh", env=variables(JOB), connection=CONNECTION)
        fleet[1].details[master] = fleet[1].details[master]._replace(command="ssh: /tmp/mux [mux]")
    during, after = (fleet[2].add("worker", env=env, born=born) for born in (STARTED + 6, LATER))
    result = fleet.sweep()
    assert [why(result, "node2", pid)[0] for pid in (during, after)] == ["ended", "left"]


def test_live_job_that_its_host_shows_is_a_candidate_whatever_the_schedulers_clock_says(fleet):
    """The controller's clock is 60 s ahead, so job 8's first minute seems to be job 7's last."""
    fleet.rows = [ended(at=STARTED + 160), row(OTHER, started=STARTED + 161)]
    fleet[2].job(OTHER, born=STARTED + 101)
    daemon = fleet[2].add("daemon", cgroup=SLURMD, born=STARTED + 105)
    assert why(fleet.sweep(), "node2", daemon) == ("left", "also claimed by slurm job 8")


def test_job_whose_delete_is_refused_keeps_what_may_be_its_own(fleet):
    fleet.rows, fleet.refuses = [row(started=STARTED + 1), row(OTHER)], {"8"}
    daemon = fleet[2].add("daemon", cgroup=SLURMD)
    assert why(fleet.clean("7", "8"), "node2", daemon) == ("left", "also claimed by slurm job 8")
    assert not fleet.sweep()["changed"]


@pytest.mark.parametrize(("born", "is_ended"), [(STARTED + 5, True), (LATER, False)])
def test_job_that_is_stuck_completing_starts_nothing_after_its_end(fleet, born, is_ended):
    fleet.rows = [row(state=State.ENDING, ended=STARTED + 100)]
    pid = fleet[2].ssh_session(NODE1, born=born)
    assert (why(fleet.clean("7"), "node2", pid)[0] == "ended") == is_ended


def test_cleanup_names_a_rank_that_was_born_in_its_job_with_an_unknown_jobs_variables(fleet):
    fleet.rows = [row()]
    pid = fleet[2].ssh_session(NODE1, env={**variables(OTHER), "RANK": "1"})
    assert why(fleet.clean("7"), "node2", pid) == ("left", "also claimed by slurm job 8")


def test_node_does_not_end_a_live_jobs_daemon_that_is_born_after_the_plan_with_an_ended_jobs_variables(fleet):
    fleet.accounts, fleet.rows = [ended()], [row(OTHER, started=LATER)]
    leftover = fleet[2].add("worker", env=variables(JOB), cgroup=SLURMD)

    def start_daemon():
        fleet[2].after_survey = lambda: None
        fleet[2].add("daemon", env=variables(JOB), cgroup=SLURMD, born=NOW)

    fleet[2].after_survey = start_daemon
    fleet.clean("7")
    assert fleet.signalled() == {("node2", leftover)}


DETACHED = {
    "a rank that came by ssh": lambda node: node.ssh_session(NODE1, env={**variables(JOB), "RANK": "1"}),
    "a rank that the scheduler started": lambda node: node.add(
        "rank", env={**variables(JOB), "RANK": "1"}, cgroup=SLURMD
    ),
    "a daemon on a node without systemd": lambda node: node.add("daemon", env=variables(JOB)),
}


@pytest.mark.parametrize("start", DETACHED.values(), ids=DETACHED)
@pytest.mark.parametrize("by", ["sweep", "cleanup"])
def test_variables_of_a_job_that_history_lacks_do_not_condemn_what_a_live_job_could_have_started(fleet, start, by):
    run = fleet.sweep if by == "sweep" else lambda: fleet.clean("7")
    fleet.rows, pid = [row(OTHER)], start(fleet[2])
    result, reason = why(run(), "node2", pid)
    assert (result, reason.endswith("a live job of its owner's could have started it")) == ("left", True)
    fleet.rows = []
    assert why(run(), "node2", pid)[0] == "ended"


@pytest.mark.parametrize("start", DETACHED.values(), ids=DETACHED)
@pytest.mark.parametrize("live", [{"started": LATER}, {"owner": "bob"}, {"hosts": ("node1",)}], ids=str)
def test_live_job_that_cannot_have_started_a_process_does_not_shield_it(fleet, start, live):
    fleet.rows, pid = [row(OTHER, **live)], start(fleet[2])
    assert why(fleet.sweep(), "node2", pid)[0] == "ended"


@pytest.mark.parametrize("by", ["sweep", "cleanup"])
def test_accounts_that_are_written_late_are_waited_for_to_tell_a_leak_from_a_live_jobs_rank(fleet, monkeypatch, by):
    monkeypatch.setattr(Simulated, "accounts_delay", 17)
    monkeypatch.setattr(time, "sleep", lambda _: fleet.accounts.append(ended()))
    fleet.rows, fleet.accounts = [row(OTHER)], []
    leak, live = (
        fleet[2].ssh_session(NODE1, env={**variables(JOB), "RANK": "1"}, born=at) for at in (STARTED + 5, LATER)
    )
    result = fleet.sweep() if by == "sweep" else fleet.clean("7")
    assert [why(result, "node2", pid)[0] for pid in (leak, live)] == ["ended", "left"]


TERMINAL = {"env": {"SSH_TTY": "/dev/pts/1"}}
VISITS = {
    "from outside": (OUTSIDE, TERMINAL, True),
    "from outside, and only her sshd was read": (OUTSIDE, {"command": "sshd: bob@pts/1", "name": "sshd"}, True),
    "with no terminal": (OUTSIDE, {}, False),
    "from the head": ("head", TERMINAL, False),
    "from an interface of the head's that has no name": (HEAD_ADDRESS, TERMINAL, False),
    "from another node": ("10.0.0.2", TERMINAL, False),
    "by root": (OUTSIDE, {**TERMINAL, "uid": 0}, False),
}


@pytest.mark.parametrize(("source", "login", "is_login_host"), VISITS.values(), ids=VISITS)
@pytest.mark.parametrize("by", ["sweep", "cleanup"])
def test_node_that_people_log_in_to_from_outside_is_a_login_host_though_it_is_not_named(
    fleet, source, login, is_login_host, by
):
    fleet.accounts = [ended()]
    fleet[1].ssh_session(source, **{"uid": BOB, "born": LATER, "parent": fleet[1].add("sshd", uid=0), **login})
    pid = fleet[2].ssh_session(NODE1)
    result = fleet.sweep() if by == "sweep" else fleet.clean("7")
    assert why(result, "node2", pid)[0] == ("left" if is_login_host else "ended")
    assert any("login_hosts" in note for note in result["notes"]) == is_login_host


@pytest.mark.parametrize("visitor", ["has a job there", "runs jobwarden"])
def test_login_from_outside_that_has_a_reason_makes_no_login_host(fleet, visitor):
    fleet.accounts, fleet.rows = [ended()], [row(OTHER, owner="bob")]
    shell = fleet[1].ssh_session(OUTSIDE, uid=BOB, **TERMINAL)
    if visitor == "has a job there":
        fleet[1].job(OTHER, uid=BOB)
    else:
        fleet[1].own = [shell]
    pid = fleet[2].ssh_session(NODE1)
    assert why(fleet.sweep(), "node2", pid)[0] == "ended"


@pytest.mark.parametrize("other_is_alive", [False, True])
def test_completing_job_keeps_its_ranks_on_dropped_hosts_unless_a_live_job_was_there(
    fleet, monkeypatch, other_is_alive
):
    monkeypatch.setattr(Simulated, "lists_every_host", lambda _, job: job.state is not State.ENDING)
    fleet.rows = [row(state=State.ENDING, hosts=("node2",)), row(OTHER) if other_is_alive else ended(OTHER)]
    rank = fleet[2].ssh_session(NODE1, env={**variables(JOB), "PMI_RANK": "1"})
    fleet.sweep()
    assert rank in fleet[2].stats
    assert why(fleet.clean("7"), "node2", rank)[0] == ("left" if other_is_alive else "ended")


def test_what_may_be_a_completing_jobs_is_named_and_not_taken_for_an_ended_jobs(fleet, monkeypatch):
    monkeypatch.setattr(Simulated, "lists_every_host", lambda _, job: job.state is not State.ENDING)
    fleet.rows = [row(state=State.ENDING, hosts=("node2",)), ended(OTHER)]
    worker = fleet[2].ssh_session(NODE1)
    assert why(fleet.sweep(), "node2", worker) == ("left", "also claimed by slurm job 7")
    assert why(fleet.clean("7"), "node2", worker) == ("left", "also claimed by slurm job 8")


def test_running_job_whose_hosts_are_not_all_listed_shields_nothing_on_other_hosts(fleet, monkeypatch):
    monkeypatch.setattr(Simulated, "lists_every_host", lambda *_: False)
    fleet.rows = [ended(), row(OTHER, hosts=("node2",))]
    worker = fleet[2].ssh_session(NODE1)
    assert why(fleet.sweep(), "node2", worker)[0] == "ended"
