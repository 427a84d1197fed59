"""Submission on the real servers. The imported tests are those that Slurm passes."""

import pytest

from tests.integration import submitting
from tests.integration import test_scheduler_contract as contract
from tests.integration import test_submit as submit
from tests.integration.submitting import finish
from tests.lab.cluster import wait_until

SERVERS = ("openpbs", "torque", "maui", "volclava")
NODES = 2
PBS = pytest.mark.only_on("openpbs", "torque", "maui")

test_job_gets_its_arguments_and_variables = (
    contract.test_job_gets_its_arguments_and_variables_and_reports_its_exit_status
)
test_job_is_listed_then_cancelled = (
    contract.test_job_is_listed_then_cancelled_with_what_it_left_and_its_neighbour_is_spared
)
test_ranks_and_sweep_name_the_job = contract.test_ranks_names_the_job_and_a_sweep_finds_what_it_left
test_refused_job_leaves_nothing = contract.test_refused_job_leaves_nothing
test_key_gives_the_same_job = contract.test_key_gives_the_same_job_even_if_it_ended_before_its_id_was_recorded
test_job_of_which_there_is_no_trace_is_not_a_success = submit.test_job_of_which_there_is_no_trace_is_not_a_success


@pytest.fixture
def desk(cluster, scheduler):
    return contract.Desk(cluster, scheduler)


def test_scheduler_is_detected(cluster, scheduler):
    # The programs of Slurm and Grid Engine are installed too, but neither is set up.
    assert cluster.jobwarden("jobs")["scheduler"] == scheduler


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
@pytest.mark.parametrize(("processes", "per_node"), [(2, 1), (4, 2), (3, 2)])
def test_ranks_get_their_hosts_cpus_and_environment(cluster, scheduler, mpi, processes, per_node):
    module = submitting.load_module(cluster, mpi)
    _, found = submitting.assert_job_gets_what_it_asked_for(
        cluster, scheduler, module, processes=processes, per_node=per_node
    )
    submitting.assert_ranks_are_not_pinned(found)


def test_job_inside_a_job_is_its_own(cluster, scheduler):
    with cluster.temporary("/etc/hosts.equiv", "node1\nnode2\n", mode=0o644):
        submitting.assert_job_inside_a_job_is_its_own(cluster, scheduler, submitting.load_module(cluster, "openmpi"))


def printed(desk, *options):
    """The output of a job that succeeds."""
    job = desk("submit", *options)
    finish(desk.cluster, desk.scheduler, job["job"])
    return desk.cluster.file(job["output"]).read_text().split()


@pytest.mark.parametrize("processes", [4, 40])
def test_job_with_free_placement_starts_and_has_a_slot_for_each_process(desk, processes):
    slots = printed(desk, f"-n{processes}", "--launcher=none", "--", "sh", "-c", "cat $PBS_NODEFILE $LSB_DJOB_HOSTFILE")

    assert len(slots) == processes


def test_job_is_told_no_thread_count_that_would_overload_its_node(desk):
    shown = printed(desk, "-n4", "--per-node=4", "--launcher=none", "--", "sh", "-c", "echo ${OMP_NUM_THREADS:-1}")

    assert shown == ["1"]


@PBS
@pytest.mark.parametrize("processes", [1, 3])
def test_constraint_chooses_the_node(desk, processes):
    assert printed(desk, f"-n{processes}", "--constraint=fast", "--launcher=none", "--", "hostname") == ["node1"]


@pytest.mark.parametrize(("tasks", "indices"), [("3", "3"), ("1-5:2", "135"), ("0-1%1", "01")])
def test_array_runs_exactly_its_tasks_or_is_refused(desk, tasks, indices):
    name = f"tasks{indices}"
    request = ["submit", f"--array={tasks}", "--", "sh", "-c", f"echo $JOBWARDEN_TASK >>{name}"]
    if desk.scheduler == "lsf" and "0" in indices:
        assert "index 0" in desk.run("jobwarden", *request).stderr
        return

    finish(desk.cluster, desk.scheduler, desk(*request)["job"])

    assert sorted(desk.cluster.file(f"/home/alice/{name}").read_text().split()) == list(indices)


def test_array_has_its_worst_tasks_ending_and_a_dependent_job_runs_after_it(desk):
    array = desk("submit", "--array=1-2", "--", "sh", "-c", "sleep 3; touch done$JOBWARDEN_TASK; exit $JOBWARDEN_TASK")
    assert printed(desk, f"--after={array['job']}", "--", "ls", "done1", "done2") == ["done1", "done2"]

    assert finish(desk.cluster, desk.scheduler, array["job"], status=1)["state"] == "failed"


@PBS  # volclava starts the job all the same, even after a plain bsub -w
def test_wait_gives_up_on_a_job_whose_dependency_fails(desk):
    first = desk("submit", "--", "sh", "-c", "until [ -e fail ]; do sleep 0.1; done; rm fail; exit 1")["job"]
    second = desk("submit", f"--after-ok={first}", "--", "true")["job"]
    desk.run("touch", "fail")

    ended = finish(desk.cluster, desk.scheduler, second, status=1)

    assert ended["state"] != "completed"
    assert not ended.get("timed_out")


@pytest.mark.only_on("torque")
def test_dependency_on_a_job_that_is_over_is_met_or_refused(desk):
    good, bad = (desk("submit", "--", program)["job"] for program in ("true", "false"))
    finish(desk.cluster, desk.scheduler, good, bad, status=1)

    assert printed(desk, f"--after={bad}", f"--after-ok={good}", "--", "echo", "ran") == ["ran"]
    assert "without success" in desk.run("jobwarden", "submit", f"--after-ok={bad}", "true").stderr


@PBS
def test_held_array_is_held_and_an_odd_job_breaks_no_listing(desk):
    array = desk("submit", "--scheduler-options=-h", "--array=1-2", "--", "true")["job"]
    odd = "a\nJob Id: x\n    job_state = F\n</Job></Data>&\x01"
    desk.cluster.run(["qsub", "-h", "-V", "-A", odd], user="bob", stdin="true", env={"ODD": odd + "\udcff" * 9000})

    listed = desk("jobs", user="root")["jobs"]

    assert [(job["owner"], job["state"]) for job in listed] == [("alice", "held")] * 2 + [("bob", "held")]
    assert desk("cleanup", "--wait", array)["jobs"][0]["deleted"]


@PBS
def test_unknown_id_does_not_cost_another_job_its_status(desk):
    job = desk.cluster.submit(desk.scheduler, "exit 4")
    wait_until(lambda: job not in desk.cluster.queue(desk.scheduler), "the job's end")

    ended = finish(desk.cluster, desk.scheduler, job, "99999", status=1)

    assert [each["exit_status"] for each in ended["jobs"]] == [4, None]


@pytest.mark.only_on("openpbs", "torque")
def test_job_that_runs_out_of_time_says_so(desk):
    job = desk("submit", "--walltime=2s", "--", "sleep", "600")["job"]

    assert finish(desk.cluster, desk.scheduler, job, status=1)["state"] == "timeout"
