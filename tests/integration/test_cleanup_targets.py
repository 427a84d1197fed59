"""Which jobs an id means, in every state that a job can be in."""

import json
import time

import pytest

from tests.integration.cleaning import LEAK, clean, job_variables, leak, left, places, plant, ranks, results, serial
from tests.lab.cluster import wait_until

HOLD = {"gridengine": "-h", "slurm": "--hold"}
ARRAY = {"gridengine": "-t", "slurm": "--array"}
# Each task leaves a helper that is named for it.
TASK = """task=${SGE_TASK_ID:-$SLURM_ARRAY_TASK_ID}
setsid -f bash -c "exec -a task$task sleep 600"
echo ready; sleep 600"""


def tasks(cluster):
    return sorted(process.command.split()[0] for process in cluster.processes("alice", "^task"))


def test_waiting_jobs_are_deleted_without_visiting_any_host(cluster, scheduler):
    later = ("-a", "203001010000") if scheduler == "gridengine" else ("--begin=now+1day",)
    jobs = [cluster.submit(scheduler, "true", HOLD[scheduler]), cluster.submit(scheduler, "true", *later)]
    result = clean(cluster, scheduler, *jobs)
    assert [(job["state"], job["deleted"], job["listed"]) for job in result["jobs"]] == [
        ("held", True, False),
        ("pending", True, False),
    ]
    assert result["hosts"]["asked"] == []
    assert not cluster.queue(scheduler).keys() & set(jobs)


def test_job_in_error_is_deleted(cluster):
    job = cluster.submit("gridengine", "true", "-i", "/no/such/file")
    wait_until(lambda: cluster.queue("gridengine").get(job) == "Eqw", "the error state")
    assert clean(cluster, "gridengine", job)["jobs"][0]["state"] == "error"
    assert job not in cluster.queue("gridengine")


def test_suspended_job_is_cleaned(cluster, scheduler):
    job = cluster.start_mpi(scheduler, LEAK)
    cluster.run(["qmod", "-sj", job] if scheduler == "gridengine" else ["scontrol", "suspend", job])
    assert clean(cluster, scheduler, job)["jobs"][0]["state"] == "suspended"
    assert left(cluster) == set()


def test_serial_job_is_cleaned_on_its_own_host_only(cluster, scheduler):
    job = cluster.submit(scheduler, "setsid -f sleep 600; echo ready; sleep 600")
    cluster.wait_for_output(scheduler, job)
    (host,) = {process.host for process in left(cluster)}
    assert clean(cluster, scheduler, job)["hosts"]["asked"] == [host]
    assert left(cluster) == set()


def test_second_run_changes_nothing(cluster, scheduler):
    job = cluster.start_mpi(scheduler, LEAK)
    assert clean(cluster, scheduler, job)["changed"]
    again = clean(cluster, scheduler, job)
    assert (again["changed"], again["processes"]) == (False, [])


def test_dry_run_names_every_process_and_changes_nothing(cluster, scheduler):
    job = cluster.start_mpi(scheduler, "openmpi ssh plain")
    before = left(cluster)
    written = cluster.run("find /var/lib/jobwarden /var/log/jobwarden -type f -printf '%p %s\\n'", check=False).stdout
    result = clean(cluster, scheduler, "--dry-run", job)
    assert results(result, "would end") == places(before)
    assert all(row["why"] and row["command"] for row in result["processes"])
    assert result["changed"]
    assert (left(cluster), cluster.queue(scheduler)[job] in "Rrt") == (before, True)
    assert (
        written
        == cluster.run("find /var/lib/jobwarden /var/log/jobwarden -type f -printf '%p %s\\n'", check=False).stdout
    )


@pytest.mark.parametrize("recipe", [LEAK, "lam ssh noterm"])
def test_leftovers_of_a_job_that_was_already_deleted_are_cleaned(cluster, scheduler, recipe):
    job, leaked = leak(cluster, scheduler, recipe)
    result = clean(cluster, scheduler, job)
    assert results(result, "ended") >= places(leaked)
    assert not result["jobs"][0]["deleted"]
    assert left(cluster) == set()


def test_id_never_matches_a_longer_one(cluster, scheduler):
    short, long = (plant(cluster, f"job{job}", env=job_variables(scheduler, job)) for job in ("9012", "90123"))
    assert results(clean(cluster, scheduler, "9012"), "ended") == places([short])
    assert left(cluster) == {long}


def test_unknown_id_says_so_and_changes_nothing(cluster, scheduler):
    result = clean(cluster, scheduler, "777777")
    assert not result["changed"]
    assert f"{scheduler} does not know job 777777" in result["msg"]


def test_one_task_is_cleaned_and_then_the_whole_array(cluster, scheduler):
    job = cluster.submit(scheduler, TASK, ARRAY[scheduler], "1-3")
    cluster.wait_for_output(scheduler, job, times=3)
    # Slurm gives the last task the array's own number as its raw id.
    clean(cluster, scheduler, f"{job}.3" if scheduler == "gridengine" else f"{job}_3")
    assert tasks(cluster) == ["task1", "task2"]
    clean(cluster, scheduler, job)
    assert left(cluster) == set()


def test_slurm_task_range_with_a_limit_takes_running_and_waiting_tasks(cluster):
    job = cluster.submit("slurm", TASK, "--array=1-9%2")
    cluster.wait_for_output("slurm", job, times=2)
    cluster.run(["scontrol", "hold", f"{job}_[3-9]"])
    clean(cluster, "slurm", f"{job}_[2-7%2]")
    assert tasks(cluster) == ["task1"]
    assert {key for key, state in cluster.queue("slurm").items() if state != "CG"} == {f"{job}_{n}" for n in (1, 8, 9)}


def test_one_component_of_a_heterogeneous_job_is_cleaned(cluster):
    helper = "srun --het-group={0} bash -c 'setsid -f bash -c \"exec -a task{0} sleep 600\"; echo ready; sleep 600' &"
    script = f"#SBATCH -w node1\n#SBATCH hetjob\n#SBATCH -w node2\n{helper.format(0)}\n{helper.format(1)}\nsleep 600"
    job = cluster.submit("slurm", script)
    wait_until(lambda: len(tasks(cluster)) == 2, "both components")
    clean(cluster, "slurm", f"{job}+1")
    assert tasks(cluster) == ["task0"]
    clean(cluster, "slurm", job)
    assert left(cluster) == set()


def test_forgotten_slurm_task_is_not_called_clean(cluster):
    variables = {**job_variables("slurm", "8005"), "SLURM_ARRAY_JOB_ID": "8000", "SLURM_ARRAY_TASK_ID": "3"}
    process = plant(cluster, "task3", env=variables)
    assert "clean job 8005" in clean(cluster, "slurm", "8000_3", status=1)["msg"]
    assert left(cluster) == {process}


def test_all_of_a_users_jobs_and_no_one_elses(cluster, scheduler):
    jobs = [cluster.start_mpi(scheduler, LEAK), cluster.submit(scheduler, "true", HOLD[scheduler])]
    cluster.start_mpi(scheduler, LEAK, user="bob")
    bobs = left(cluster, "bob")
    result = clean(cluster, scheduler, "--owner", "alice", "--all")
    assert {job["job"] for job in result["jobs"] if job["deleted"]} == set(jobs)
    assert (left(cluster), left(cluster, "bob")) == (set(), bobs)


def test_flood_of_waiting_grid_engine_jobs_is_deleted_without_reading_the_details_of_each(cluster):
    running = cluster.start_mpi("gridengine", LEAK)
    array, held = cluster.submit("gridengine", "true", "-h", "-t", "1-3"), cluster.submit("gridengine", "true", "-h")
    bobs = cluster.submit("gridengine", "true", "-h", user="bob")
    cluster.run(["qresub", "-h", "u", *[held] * 2100], user="alice")
    alices = {job.partition(".")[0] for job in cluster.queue("gridengine")} - {bobs}
    assert len(alices) == 2103

    refused = cluster.run(["jobwarden", "cleanup", "--scheduler=gridengine", "-u", "alice", *alices, bobs], check=False)
    assert f"job {bobs} belongs to bob" in refused.stderr

    with cluster.temporary("/srv/bin/qstat", '#!/bin/sh\necho "$*" >>/tmp/asked; exec /usr/bin/qstat "$@"\n'):
        clean(cluster, "gridengine", "--owner", "alice", "--all", "--dry-run")
    asked = {line for line in cluster.file("/tmp/asked").read_text().splitlines() if " -j " in line}
    assert asked == {f"-xml -j {running},{array}"}

    result = clean(cluster, "gridengine", "--owner", "alice", "--all", "--wait")
    assert {job["job"] for job in result["jobs"] if job["deleted"]} == alices
    assert (left(cluster), set(cluster.queue("gridengine"))) == (set(), {bobs})


def test_ordinary_user_cleans_their_own_job_and_no_other(cluster, scheduler):
    job = cluster.start_mpi(scheduler, "openmpi selfssh plain")
    before = left(cluster)
    for user, options in (("bob", [job]), ("bob", ["--owner", "alice", "--all"]), ("root", ["--owner", "bob", job])):
        refused = cluster.run(["jobwarden", "cleanup", "--scheduler", scheduler, *options], user=user, check=False)
        assert refused.returncode == 1
        assert "alice" in refused.stderr
    assert left(cluster) == before
    clean(cluster, scheduler, job, user="alice")
    assert left(cluster) == set()
    log = cluster.file("/var/tmp/jobwarden-2001/audit.jsonl").read_text()
    assert {json.loads(line)["who"] for line in log.splitlines()} == {"alice"}


def test_leftovers_only_never_deletes(cluster, scheduler):
    gone, leaked = leak(cluster, scheduler)
    live = cluster.start_mpi(scheduler, LEAK)
    expected = left(cluster) - leaked
    result = clean(cluster, scheduler, "--leftovers-only", gone, live)
    assert left(cluster) == expected
    assert [(job["deleted"], job["listed"]) for job in result["jobs"]] == [(False, False), (False, True)]


def test_job_that_starts_while_we_work_is_cleaned(cluster, scheduler):
    job = cluster.submit(scheduler, f"exec /srv/bin/job.sh {LEAK}", HOLD[scheduler], nodes=4)
    delete, release = ("qdel", "qrls") if scheduler == "gridengine" else ("scancel", "scontrol release")
    late = f"""#!/bin/bash
{release} {job} >/dev/null
until [[ $(grep -cs ready /home/alice/{scheduler}.{job}.out) == 4 ]]; do sleep 0.1; done
exec /usr/bin/{delete} "$@"
"""
    with cluster.temporary(f"/srv/bin/{delete}", late):
        result = clean(cluster, scheduler, job)
    assert len(results(result, "ended")) >= 3
    assert ranks(cluster) == set()


def test_cdel_takes_ids_a_user_and_its_two_variables(cluster):
    with cluster.temporary("/etc/jobwarden/settings.json", '{"scheduler": "gridengine"}', mode=0o644):
        first, second = (cluster.start_mpi("gridengine", LEAK) for _ in range(2))
        before = left(cluster)
        assert "would end" in cluster.run(["cdel", first, second], env={"CDELNOOP": ""}).stdout
        assert left(cluster) == before
        assert "debug: node" in cluster.run(["cdel", first], env={"CDELDEBUG": "1"}).stdout
        assert len(ranks(cluster)) == 4
        cluster.run(["cdel", "-u", "alice"], user="alice")
        assert left(cluster) == set()
        assert cluster.run(["cdel"], check=False).returncode == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--scheduler", "slurm", "7.0"], "is a step"),
        (["--scheduler", "slurm", "1;id"], "not a Slurm job id"),
        (["--scheduler", "gridengine", "*"], "not a Grid Engine job id"),
        (["--scheduler", "gridengine", "--owner", "alice", ""], "empty"),
        (["--scheduler", "gridengine", "--owner", "nemo", "--all"], "no user 'nemo'"),
        (["--scheduler", "gridengine", "--query", "[", "1"], "JMESPath"),
        (["--scheduler", "condor", "1"], "no scheduler 'condor'"),
        (["1"], "gridengine and slurm"),
    ],
)
def test_wrong_call_is_a_clear_error(lab, arguments, words):
    done = lab.run(["jobwarden", "cleanup", *arguments], check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


def test_job_that_ran_and_put_itself_in_error_is_cleaned(cluster):
    job = cluster.submit(
        "gridengine", f"/srv/bin/job.sh {LEAK} & until rm fail 2>&-; do sleep 0.1; done; exit 100", nodes=4
    )
    cluster.wait_for_output("gridengine", job, times=4)
    cluster.run("touch fail", user="alice")
    wait_until(lambda: "E" in cluster.queue("gridengine")[job], "the error state")
    assert ranks(cluster)
    clean(cluster, "gridengine", job)
    assert left(cluster) == set()


def test_requeued_task_that_waits_among_its_array_is_cleaned(cluster):
    job = cluster.submit("slurm", TASK, "--array=1-4%1")
    cluster.wait_for_output("slurm", job)
    # In this order, or the next task could start in the second in which the helper was born, and pass for its starter.
    cluster.run(["scontrol", "hold", job])
    cluster.run(["scontrol", "requeuehold", f"{job}_1"])
    wait_until(lambda: cluster.queue("slurm")[f"{job}_1"] == "PD", "the requeue")
    cluster.run(["scontrol", "hold", job])
    assert "task1" in tasks(cluster)
    clean(cluster, "slurm", f"{job}_1")
    assert "task1" not in tasks(cluster)


def test_slurm_job_that_is_completing_only_to_wait_again_counts_as_deleted_once(cluster):
    job = serial(cluster, "slurm")
    with cluster.epilog_hangs("node1"):
        time.sleep(2)  # so that the run has used some time
        cluster.run(["scontrol", "requeue", job])
        deleted = [clean(cluster, "slurm", job, *flags)["jobs"][0]["deleted"] for flags in (["--dry-run"], [], [])]
    assert deleted == [True, True, False]


def test_ranks_of_a_forgotten_job_are_named_without_accounts_and_ended_with_them(cluster):
    job, leaked = leak(cluster, "gridengine", "openmpi selfssh plain")
    with cluster.temporary("/srv/bin/qacct", "#!/bin/sh\necho 'accounting is off' >&2; exit 1\n"):
        result = clean(cluster, "gridengine", job)
    assert places(leaked) <= results(result, "stray")
    assert "No leftovers" not in result["summary"]
    assert "No history" in result["notes"][0]
    # Once mpirun is ended, a rank may go by itself before its host has looked.
    assert results(clean(cluster, "gridengine", job), "ended")
    assert left(cluster) == set()
