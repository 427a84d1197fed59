"""A sweep, from the survey to the report, on a simulated cluster."""

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.runs import Run
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.snapshot import HostSettings, Site
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.resolver import HostState, Node
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.brakes import Brakes
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.sweep import metrics, report
from ansible_collections.jobwarden.hpc.plugins.module_utils.query import ROW_FIELDS
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.base import Scheduler, State
from ansible_collections.jobwarden.hpc.plugins.plugin_utils import sweep_page

from tests.unit.simulation import Cluster, Simulated, ended, row, why
from tests.unit.tables import ALICE, BOB, JOB, NOW, OTHER, STARTED, variables

URI = "1.0;tcp://10.0.0.1:5000"
ORTED = f"orted -mca orte_hnp_uri {URI}"


def launcher(node):
    node.add(f"ssh node2 {ORTED}", node.add("mpirun", tty=True), tty=True)


def listens(node):
    pid = node.add("mpirun", node.job())
    survey = node.survey
    node.survey = lambda *_, **how: survey(**how)._replace(site=Site([node.address], {}, [(ALICE, 5000, pid)]))


LAUNCHERS = {
    "gone": (lambda fleet: None, ("ended", "its launcher is gone")),
    "alive": (lambda fleet: launcher(fleet[1]), None),
    "without children, in a live job": (lambda fleet: (listens(fleet[1]), fleet.rows.append(row())), None),
    "on a host that is cut off": (
        lambda fleet: fleet.cut_off("node1"),
        ("left", "its launcher's host could not be asked"),
    ),
    "gone from an older job": (
        lambda fleet: fleet.rows.append(row()),
        ("left", "its launcher is gone, but a live job of its owner could have started it"),
    ),
    "gone, and the job there is newer": (
        lambda fleet: fleet.rows.append(row(started=NOW)),
        ("ended", "its launcher is gone"),
    ),
    "gone, and the job there is bob's": (
        lambda fleet: fleet.rows.append(row(owner="bob")),
        ("ended", "its launcher is gone"),
    ),
}


@pytest.mark.parametrize(("arrange", "expected"), LAUNCHERS.values(), ids=LAUNCHERS)
@pytest.mark.parametrize("hosts", [None, ["node2"]], ids=["fleet", "slice"])
def test_is_its_launcher_gone(fleet, hosts, arrange, expected):
    rank = fleet[2].add("rank", fleet[2].add(ORTED), env={"OMPI_MCA_orte_hnp_uri": URI})
    arrange(fleet)
    assert why(fleet.sweep(hosts=hosts), "node2", rank) == expected


@pytest.mark.parametrize(
    ("brakes", "reason"),
    [
        ({"exempt_users": ["alice"]}, "its user is exempt"),
        ({"exempt_groups": ["staff"]}, "its group is exempt"),
        ({"exempt_commands": ["keep*"]}, "its command is exempt"),
        ({"exempt_commands": ["keeper "]}, "its command is exempt"),
        ({"min_age": NOW}, "younger than min_age"),
        ({"enforce": False}, None),
    ],
)
@pytest.mark.parametrize("set_in", ["brakes", "settings"])
def test_protection_of_one_host_holds_there_and_only_there(fleet, set_in, brakes, reason):
    for node in fleet.nodes.values():
        child = node.add("child", node.add("/bin/keeper", env=variables(JOB), gids=[4000]))
    if set_in == "settings":
        fleet[1].traits = {"settings": HostSettings(**brakes)}
    result = fleet.sweep({"node1": Brakes(**brakes) if set_in == "brakes" else Brakes(), "node2": Brakes()})
    assert {host for host, _ in fleet.signalled()} == {"node2"}
    assert why(result, "node1", child) == ("left", reason or "descends from a process of the job")


def test_rule_exempts_a_process_with_its_descendants(fleet):
    child = fleet[1].add("child", fleet[1].add("keeper", env=variables(JOB)))
    other = fleet[1].add("rank", env=variables(JOB))
    result = fleet.sweep(Brakes(exempt_rules=["command == 'keeper' && verdict == 'member'"]))
    assert (why(result, "node1", child), fleet.signalled()) == (("left", "a rule exempts it"), {("node1", other)})
    assert result["processes"][0].keys() == set(ROW_FIELDS)  # which a rule may name


def test_strays_are_ended_only_where_that_is_asked_for(fleet):
    strays = [node.add("miner") for node in fleet.nodes.values()]
    result = fleet.sweep({"node1": Brakes(kill_strays=True), "node2": Brakes()})
    assert (fleet.signalled(), result["counts"]["strays"]) == ({("node1", strays[0])}, 2)
    fleet[2].traits = {"settings": HostSettings(keep_strays=True)}
    assert not fleet.sweep(Brakes(kill_strays=True))["changed"]


@pytest.mark.parametrize(
    ("brakes", "advice"),
    [(Brakes(), ["--strays kill"]), (Brakes(min_age=NOW), ["--min-age 0"]), (Brakes(kill_strays=True), [])],
)
def test_sweep_that_leaves_a_process_says_what_to_type(fleet, brakes, advice):
    fleet[1].add("miner")
    text = "\n".join(report.lines(fleet.sweep(brakes)))
    assert [flag for flag in ("--strays kill", "--min-age 0") if flag in text] == advice


def test_orphan_below_a_stray_is_ended(fleet):
    orphan = fleet[1].add("prog", fleet[1].add("sh -c prog"), env=variables(JOB))
    assert "ended" in "\n".join(report.lines(fleet.sweep(), verbose=True))
    assert fleet.signalled() == {("node1", orphan)}


def test_child_on_a_terminal_stays_spared_when_its_parent_is_ended(fleet):
    parent = fleet[1].add("script", env=variables(JOB))
    fleet[1].add("editor", parent, env=variables(JOB), tty=True)
    fleet.sweep()
    assert fleet.signalled() == {("node1", parent)}


@pytest.mark.parametrize("by", ["the head", "the host", "an unproven scheduler"])
def test_pause_ends_nothing(fleet, monkeypatch, by):
    fleet[1].add("rank", env=variables(JOB))
    fleet.paused, fleet[1].traits = by == "the head", {"paused": by == "the host"}
    monkeypatch.setattr(Simulated, "proven", by != "an unproven scheduler")
    result = fleet.sweep()
    assert (fleet.signalled(), result["changed"], len(result["processes"])) == (set(), False, 1)


def test_pause_that_comes_after_the_survey_still_counts(fleet):
    fleet[1].add("rank", env=variables(JOB))
    fleet[1].after_survey = lambda: fleet[1].traits.update(paused=True)
    assert (fleet.sweep()["processes"][0]["why"], fleet.signalled()) == ("this host has a pause file", set())


@pytest.mark.parametrize(
    ("alices", "bobs", "swept"), [(2, 1, []), (4, 2, [BOB]), (3, 3, []), (3, 0, []), (1, 1, [ALICE, BOB])]
)
def test_one_users_many_leaks_do_not_stop_the_rest_and_a_wrong_listing_does(fleet, alices, bobs, swept):
    owners = [ALICE] * alices + [BOB] * bobs
    uids = {fleet[1].add("x", uid=uid, env=variables(Run("slurm", str(100 + n)))): uid for n, uid in enumerate(owners)}
    result = fleet.sweep(max_jobs=2)
    assert sorted({uids[pid] for _, pid in fleet.signalled()}) == swept
    assert ("more than max_jobs (2)" in result["msg"]) == (len(owners) > 2)


def test_orphan_that_is_always_young_is_ended_once_its_job_has_been_over_for_min_age(fleet):
    copy = fleet[1].add("hopper", env=variables(JOB), born=NOW - 1, forked=True)
    fleet.rows = [ended(at=NOW - 30)]
    assert why(fleet.sweep(Brakes(min_age=60)), "node1", copy) == ("left", "younger than min_age")
    assert why(fleet.sweep(Brakes(min_age=20)), "node1", copy)[0] == "ended"


def test_process_stuck_under_a_supervisor_that_outlives_its_job_fails_the_sweep(fleet):
    rank = fleet[1].add("rank", fleet[1].job(), state="D")
    fleet[2].add("rank", fleet[2].job(OTHER), state="D")
    fleet.rows = [row(OTHER)]
    result = fleet.sweep(drain=True)
    assert f"node1: pid {rank} (rank, state D in nfs_wait) of job 7 is stuck" in result["msg"]
    assert [each["supervisor"] for each in result["stuck_processes"]] == [True, False]
    assert ("jobwarden_sweep_stuck_processes 2" in metrics.render(result), fleet.drained) == (True, ["node1"])


def test_drain_that_cannot_work_is_refused_before_anything_is_ended(fleet, monkeypatch):
    monkeypatch.setattr(Simulated, "drain", Scheduler.drain)
    fleet[1].add("rank", env=variables(JOB))
    with pytest.raises(UsageError, match="cannot drain"):
        fleet.sweep(drain=True)
    assert fleet.signalled() == set()


def test_host_that_was_not_swept_is_counted(fleet):
    result = fleet.sweep(not_covered={"node9": "it is disabled"})
    assert (result["failed"], result["counts"]["hosts_failed"]) == (True, 1)
    fleet.cut_off("node2")
    assert "node2: ssh timed out" in fleet.sweep(max_unreachable=50)["notes"][0]
    assert "none of slurm's hosts matched" in fleet.sweep(hosts=["elsewhere"])["msg"]
    assert not fleet.sweep(hosts=[], sliced=True)["failed"]


def test_one_silent_host_among_many_fails_the_sweep_unless_the_site_allows_it(monkeypatch, tmp_path):
    fleet = Cluster(monkeypatch, tmp_path, nodes=40)
    fleet.cut_off("node2")
    assert fleet.sweep()["msg"].startswith("1 of 40 hosts could not be swept. node2: ssh timed out")
    allowed = fleet.sweep(max_unreachable=5)
    assert (allowed["failed"], allowed["msg"]) == (False, "Reached 39 of 40 hosts, ended nothing. Not swept: node2.")


@pytest.mark.parametrize("max_unreachable", [0, 100])
def test_named_host_that_the_scheduler_lacks_fails_the_sweep_and_the_rest_is_swept(fleet, max_unreachable):
    orphan = fleet[1].add("rank", env=variables(JOB))
    result = fleet.sweep(hosts=["node1", "typo"], are_hosts_named=True, max_unreachable=max_unreachable)
    assert (result["failed"], result["msg"]) == (True, "typo: the scheduler has no such host.")
    assert (result["hosts"]["failed"], fleet.signalled()) == (["typo"], {("node1", orphan)})
    assert not fleet.sweep(hosts=["node1", "an inventory's login host"])["failed"]


def test_sweep_of_hosts_that_are_all_down_is_no_success(fleet, monkeypatch):
    monkeypatch.setattr(Simulated, "nodes", lambda _: [Node(name, state=HostState.DOWN) for name in fleet.nodes])
    fleet.cut_off("node1")
    assert not fleet.sweep()["failed"]
    fleet.cut_off("node2")
    assert "No host could be swept" in fleet.sweep()["msg"]


def test_site_can_ask_to_fail_on_orphans_and_stuck_jobs(fleet):
    fleet[1].add("rank", env=variables(JOB))
    fleet.rows = [ended(), row(OTHER, State.ENDING)]
    told = fleet.sweep(dry_run=True, fail_on_orphans=True)["msg"]
    assert told == "1 orphan of 7 on node1 not ended. job 8 (alice) is in ENDING, held by node[1-2]"


def test_listing_that_leaves_out_a_live_job_ends_nothing(fleet, monkeypatch):
    fleet.rows = [row()]
    fleet[2].add("rank", env=variables(JOB))
    by_id = Simulated.jobs
    monkeypatch.setattr(Simulated, "jobs", lambda self, selectors=None, owner=None: by_id(self, selectors or []))
    assert "left it out of its listing. Nothing was ended" in fleet.sweep()["msg"]


def test_host_of_another_cluster_is_left_alone(fleet):
    fleet[1].job(env={"SLURM_CLUSTER_NAME": "theirs"})
    fleet[1].add("rank", env=variables(OTHER))
    result = fleet.sweep()
    assert (result["hosts"]["foreign"], fleet.signalled()) == (["node1"], set())
    assert (result["failed"], result["hosts"]["reached"], result["hosts"]["failed"]) == (True, ["node2"], ["node1"])


def test_sweep_finishes_a_cleanup_that_a_dead_host_interrupted(fleet):
    fleet.rows = [row()]
    fleet[2].add("rank", fleet[2].job(), born=STARTED + 9)
    fleet.after_delete = lambda: (fleet.cut_off("node2"), fleet[2].remove(2))
    assert fleet.clean("7")["failed"]
    fleet.failing.clear()
    assert fleet.sweep()["counts"]["ended"] == 2


def test_person_whose_uid_is_among_the_system_accounts_is_swept(fleet):
    person, _ = (fleet[1].add("rank", uid=uid, env=variables(Run("slurm", str(uid)))) for uid in (62000, 64030))
    fleet.sweep()
    assert fleet.signalled() == {("node1", person)}


@pytest.mark.parametrize(
    ("rows", "state", "is_stuck"),
    [
        ([], "S", True),
        ([ended()], "S", True),
        ([row(state=State.ENDING)], "D", True),
        ([row(state=State.ENDING)], "S", False),
    ],
)
def test_supervisor_that_has_outlived_its_job_is_enough_to_fail_the_sweep(fleet, rows, state, is_stuck):
    fleet.rows = rows
    fleet[1].lone_supervisor(state)
    result = fleet.sweep()
    assert (result["failed"], [each["host"] for each in result["problems"]]) == (is_stuck, ["node1"] * is_stuck)
    assert f"jobwarden_sweep_success {int(not is_stuck)}" in metrics.render(result)
    assert ('class="host stuck" title="node1' in sweep_page.render(result)) == is_stuck


def test_page_does_not_show_a_host_as_clean_if_a_process_there_could_not_be_judged(fleet):
    result = fleet.sweep()
    result["problems"] = [{"host": "node1", "message": "pid 5 could not be judged."}]
    assert 'class="host unreachable" title="node1' in sweep_page.render(result)
