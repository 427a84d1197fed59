"""An earlier job 7 left a process, and the scheduler has since given its id to another job."""

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.health import census
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.fleet import Fleet
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.brakes import Brakes
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.base import State

from tests.unit.simulation import ended, row, why
from tests.unit.tables import JOB, STARTED, variables

LATER = STARTED + 500
NAMED = ("left", "older than the listed job of that id, so it may be an earlier job's")
NEW_JOBS = {
    "the same user's": row(started=LATER),
    "another user's": row(started=LATER, owner="bob", hosts=("node1",)),
    "waiting": row(state=State.PENDING, hosts=(), started=None, submitted=LATER),
}


@pytest.mark.parametrize("new_job", NEW_JOBS.values(), ids=NEW_JOBS)
def test_sweep_names_it_with_its_children_and_ends_nothing(fleet, new_job):
    fleet.rows, fleet.accounts = [new_job], [ended()]
    old = fleet[2].add("rank", env=variables(JOB))
    child = fleet[2].add("helper", old, born=LATER + 9)
    by_ssh = fleet[2].ssh_session("10.0.0.1")
    new = fleet[2].add("rank", env=variables(JOB), born=LATER + 9)
    result = fleet.sweep(Brakes(kill_strays=True))
    assert [why(result, "node2", pid) for pid in (old, child, by_ssh, new)] == [NAMED, NAMED, NAMED, None]
    assert fleet.signalled() == set()


def test_live_jobs_own_process_is_not_named_when_the_schedulers_clock_is_ahead(fleet):
    fleet.rows = [row(started=LATER)]
    fleet[1].job()
    fleet[2].add("rank", env=variables(JOB))
    assert fleet.sweep()["processes"] == []


@pytest.mark.parametrize("leftovers_only", [False, True])
def test_cleanup_of_the_new_job_names_it(fleet, leftovers_only):
    fleet.rows = [row(started=LATER)]
    old = fleet[2].add("rank", env=variables(JOB))
    assert why(fleet.clean("7", leftovers_only=leftovers_only), "node2", old)[0] == "left"


def test_its_node_does_not_show_it_as_the_new_jobs(fleet):
    fleet.rows = [row(started=LATER)]
    fleet[2].add("rank", env=variables(JOB))
    scheduler, hosts = fleet.scheduler(), Fleet(fleet)
    (entry,) = census.take(census.find_host("node2", scheduler, hosts), scheduler, hosts).entries
    assert (entry.under, entry.is_orphan) == (census.Under.UNCLEAR, False)


def test_cleanup_of_an_id_that_two_users_had_says_how_to_clean_the_earlier_job(fleet):
    fleet.accounts = [ended(hosts=("node2",)), ended(at=LATER + 9, started=LATER, owner="bob", hosts=("node1",))]
    old = fleet[2].add("rank", env=variables(JOB))
    assert fleet.clean("7")["notes"] == [
        "An earlier job of another user's also had the id 7, on node2. To clean that one, give its owner."
    ]
    assert why(fleet.clean("7", owner="alice"), "node2", old)[0] == "ended"
