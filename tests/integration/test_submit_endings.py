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
