"""A wait must not take the wrong word for how a job ended, nor wait for one that never will."""

import pytest

from tests.integration.submitting import finish
from tests.lab.cluster import wait_until

LAB = {"nodes": 2}


def submit(cluster, scheduler, *arguments):
    return cluster.jobwarden("submit", "--scheduler", scheduler, *arguments, user="alice")


def test_note_of_a_later_job_from_the_same_script_is_not_taken_for_this_ones(cluster):
    job = submit(cluster, "gridengine", "--", "test", "-e", "flag")
    assert finish(cluster, "gridengine", job["job"], status=1)["state"] == "failed"
    cluster.run(f"touch flag; cd {job['run_dir']}; qsub -sync y job.sh", user="alice")
    assert finish(cluster, "gridengine", job["job"], status=1)["state"] in ("failed", "unknown")


@pytest.mark.parametrize(
    ("scheduler", "option", "task"),
    [("slurm", "--array=1-2", "SLURM_ARRAY_TASK_ID"), ("gridengine", "-t 1-2", "SGE_TASK_ID")],
)
def test_array_from_raw_options_is_no_success_when_its_first_task_fails(cluster, scheduler, option, task):
    script = f"test ${task} = 1 && exit 7; sleep 2"
    job = submit(cluster, scheduler, f"--scheduler-options={option}", "--", "sh", "-c", script)
    assert finish(cluster, scheduler, job["job"], status=1)["state"] in ("failed", "unknown")


def test_job_that_fails_in_the_time_that_slurm_added_to_its_limit_has_not_timed_out(cluster):
    job = submit(cluster, "slurm", "-t1s", "--", "sh", "-c", "sleep 2; exit 3")
    ended = finish(cluster, "slurm", job["job"], status=1)
    assert (ended["state"], ended["exit_status"]) == ("failed", 3)


@pytest.mark.parametrize("awaited", [slice(None), slice(2, None)], ids=["all", "last"])
def test_wait_returns_from_a_chain_behind_a_job_that_cannot_start(cluster, scheduler, awaited):
    if scheduler == "slurm":
        chain = [submit(cluster, "slurm", "--", "false")["job"]]
    else:  # its second job is the one that cannot start
        chain = [submit(cluster, scheduler, "--", "true")["job"], cluster.submit(scheduler, "true", "-o", "/none/x")]
    while len(chain) < 3:
        after = "--after-ok" if scheduler == "slurm" else "--after"
        chain.append(submit(cluster, scheduler, after, chain[-1], "--", "true")["job"])
    assert finish(cluster, scheduler, *chain[awaited], status=1)["jobs"][-1]["state"] == "error"


@pytest.mark.parametrize("how", [[], ["--interactive"]])
def test_local_walltime_ends_the_commands_children_too(cluster, how):
    command = ["jobwarden", "submit", "--scheduler=local", "-t1s", *how, "--", "sh", "-c", "sleep 444; echo done"]
    done = cluster.run(command, user="alice", check=False, timeout=60)
    assert done.returncode == (124 if how else 0)
    if not how:
        ended = finish(cluster, "local", done.stdout.split()[2], status=1)
        assert (ended["state"], ended["exit_status"]) == ("timeout", 124)
    wait_until(lambda: not cluster.processes("alice", "^sleep 444", ["head"]), "the child to end", 20)


def test_local_job_that_ends_just_inside_its_walltime_has_completed(cluster):
    jobs = [submit(cluster, "local", "-t3s", "--", "sleep", "2.5")["job"] for _ in range(6)]
    done = cluster.run(["jobwarden", "jobs", "--scheduler=local", "--wait", "--json", *jobs], user="alice", check=False)
    assert '"cancelled"' not in done.stdout
    assert '"completed"' in done.stdout


def test_task_behind_a_healthy_task_is_waited_for_and_one_behind_a_stuck_task_is_not(cluster):
    first = cluster.submit("slurm", "test $SLURM_ARRAY_TASK_ID = 2", "-a", "1-2")
    second = cluster.submit("slurm", "sleep 3", "-a", "1-2", "-d", f"aftercorr:{first}")
    healthy = cluster.submit("slurm", "true", "-a", "2", "-d", f"aftercorr:{second}")
    stuck = cluster.submit("slurm", "true", "-d", f"afterok:{second}_1")
    ended = finish(cluster, "slurm", healthy, stuck, status=1)
    assert [job["state"] for job in ended["jobs"]] == ["completed", "error"]


def test_wait_sees_a_job_in_error_at_the_far_end_of_a_chain(cluster):
    job = cluster.submit("gridengine", "true", "-o", "/none/x")
    for _ in range(3):
        job = cluster.submit("gridengine", "true", "-hold_jid", job)
    assert finish(cluster, "gridengine", job, status=1)["state"] == "error"


def test_job_that_is_repaired_during_the_wait_is_not_reported_as_stuck(cluster):
    broken = submit(cluster, "gridengine", "--scheduler-options=-o /srv/later/x", "--", "true")["job"]
    wait_until(lambda: cluster.queue("gridengine")[broken] == "Eqw", "the error")
    repair = f"sleep 2; qalter -o /dev/null {broken}; qmod -cj {broken}; until ! qstat -j {broken}; do sleep 1; done"
    cluster.spawn(f"{repair}; touch repaired", user="alice")
    other = submit(cluster, "gridengine", "--", "sh", "-c", "until test -e repaired; do sleep 0.2; done")["job"]
    assert [job["state"] for job in finish(cluster, "gridengine", broken, other)["jobs"]] == ["completed"] * 2
