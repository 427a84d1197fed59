"""The epilog on a simulated node."""

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.snapshot import HostSettings
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.head import Head
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers import epilog, epilog_reap

from tests.unit.simulation import SLURMD, why
from tests.unit.tables import ALICE, JOB, OTHER, variables

CONNECTION = "10.0.0.1 40000 10.0.0.2 22"


@pytest.fixture
def run_epilog(fleet, monkeypatch):
    """Runs job 7's epilog on node1, which plays the head too."""
    waited_for = []

    def head():
        found = Head(fleet, "head")
        found.facts = found.facts._replace(hostname="node1")
        return found

    monkeypatch.setattr(epilog, "survey", fleet[1].survey)
    monkeypatch.setattr(epilog_reap, "Head", head)
    monkeypatch.setattr(epilog_reap, "InProcess", lambda: fleet)
    monkeypatch.setattr(
        epilog_reap.signals, "wait", lambda processes, _: waited_for.extend(pid for pid, _ in processes)
    )
    monkeypatch.setattr(epilog_reap.audit, "append", lambda _, entries: fleet.log.extend(entries))

    def run(dry_run=False):
        return {**epilog.clean(epilog.Ending(JOB, "ours", ALICE), dry_run), "waited_for": waited_for}

    return run


def test_job_that_left_nothing_costs_one_survey(fleet, run_epilog):
    fleet[1].add("someone-elses")
    assert (run_epilog()["summary"], fleet.calls) == ("Job 7 left nothing on node1.", [])


@pytest.mark.parametrize("held_back_by", [None, "a dry run", "the host's settings"])
def test_leftover_is_ended_and_logged(fleet, run_epilog, held_back_by):
    leftover = fleet[1].add("worker", env=variables(JOB), cgroup=SLURMD)
    fleet[1].traits = {"settings": HostSettings(enforce=held_back_by != "the host's settings")}
    run_epilog(dry_run=held_back_by == "a dry run")
    assert fleet.signalled() == (set() if held_back_by else {("node1", leftover)})
    assert [entry["pid"] for entry in fleet.log if entry["event"] == "leftover"] == [leftover]


def test_epilog_under_the_extern_step_ends_leftovers_but_a_live_run_is_left_alone(fleet, run_epilog):
    supervisor = fleet[1].stats[fleet[1].job()].ppid
    leftover = fleet[1].add("worker", env=variables(JOB))
    assert why(run_epilog(), "node1", leftover) == ("left", "the job's shepherd or step daemon is alive")
    fleet[1].own = [
        fleet[1].add("epilog", supervisor, uid=0, env={**variables(JOB), "SLURM_SCRIPT_CONTEXT": "epilog_slurmd"})
    ]
    assert why(run_epilog(), "node1", leftover)[0] == "ended"


def test_rank_that_is_still_connected_is_waited_for_and_a_persons_ssh_is_spared(fleet, run_epilog):
    session = fleet[1].add("sshd", fleet[1].add("sshd", uid=0))
    fleet[1].add("rank", fleet[1].add("bash -c rank", session), env={**variables(JOB), "PMI_RANK": "1"})
    persons = fleet[1].ssh_session("10.9.9.9", env=variables(JOB))
    result = run_epilog()
    assert (result["waited_for"], why(result, "node1", persons)[0]) == ([session], "left")


def test_sweep_still_knows_the_far_end_of_an_ssh_that_the_epilog_ended(fleet, run_epilog):
    client = fleet[1].add("ssh node2 worker", env=variables(JOB), connection=CONNECTION)
    worker = fleet[2].add("worker", env={"SSH_CONNECTION": CONNECTION})
    assert why(run_epilog(), "node1", client)[0] == "ended"
    assert why(fleet.sweep(), "node2", worker) == ("ended", "started by the job's ssh")


def test_stored_connection_does_not_reach_an_older_process_that_had_the_same_port(fleet, run_epilog):
    fleet[1].add("ssh node2 worker", env=variables(JOB), connection=CONNECTION)
    older = fleet[2].add("backup", env={"SSH_CONNECTION": CONNECTION}, born=100)
    run_epilog()
    assert why(fleet.sweep(), "node2", older)[0] == "left"


def test_epilog_knows_that_its_job_was_going_on_so_an_older_live_job_shields_nothing(fleet, run_epilog):
    fleet[1].job(OTHER)
    leftover = fleet[1].add("worker", env=variables(JOB))
    assert why(run_epilog(), "node1", leftover)[0] == "ended"
