"""`jobwarden submit` and `jobwarden jobs` on the real schedulers."""

import json
import re
import signal
import subprocess

import pytest

from tests.integration.submitting import (
    ARGUMENTS,
    INTERCEPTED,
    MPI,
    assert_two_on_each_of_two_nodes,
    finish,
    prepare,
    ranks,
)
from tests.lab.cluster import wait_until

LAB = {"nodes": 2}
HOLD = {"slurm": "--scheduler-options=--hold", "gridengine": "--scheduler-options=-h"}
PROGRAM = {"slurm": "sbatch", "gridengine": "qsub"}


@pytest.fixture(scope="module", autouse=True)
def prepared(lab):
    prepare(lab)
    lab.run("qconf -sconf | sed 's/flush_time=00:00:15/flush_time=00:00:01/' >global && qconf -Mconf global")


def submit(cluster, scheduler, *arguments, user="alice", env=MPI, status=0):
    return cluster.jobwarden("submit", "--scheduler", scheduler, *arguments, user=user, env=env, status=status)


def attempt(cluster, scheduler, *arguments, user="alice", **how):
    return cluster.run(["jobwarden", "submit", "--scheduler", scheduler, *arguments], user=user, check=False, **how)


@pytest.mark.parametrize(
    ("scheduler", "how", "arguments"),
    [
        ("slurm", [], ARGUMENTS),
        ("slurm", ["--launcher=srun", "--launcher-options=--mpi=pmix"], ARGUMENTS + INTERCEPTED),
        ("slurm", ["--allocate"], ARGUMENTS + INTERCEPTED),
        ("gridengine", [], ARGUMENTS + INTERCEPTED),
    ],
    ids=["sbatch", "srun", "salloc", "qsub"],
)
def test_mpi_ranks_get_their_arguments_and_placement(cluster, scheduler, how, arguments):
    job = submit(cluster, scheduler, "-n4", "--per-node=2", "-eNOTE=005", *how, "--", "placement", *arguments)

    finish(cluster, scheduler, job["job"])

    found = ranks(cluster, job["output"])
    assert_two_on_each_of_two_nodes(found, arguments)
    assert {rank.note for rank in found} == {"005"}


def test_slurm_receives_every_request_whatever_the_callers_variables_say(cluster):
    name = "a|b 'c' \\ #é"
    options = (
        "-n5 --per-node=3 -t1-12:00:00 --memory=1M -qbatch -Aclimate --exclusive --mail=start,fail --email=a@b.test"
    )
    env = {"SBATCH_TIMELIMIT": "5", "SBATCH_PARTITION": "other", "SBATCH_ARRAY_INX": "1-9"}
    job = submit(cluster, "slurm", *options.split(), "-J", name, HOLD["slurm"], "--", "true", env=env)
    again = cluster.run(["sbatch", "--parsable", "--hold", f"{job['run_dir']}/job.sh"], user="alice").stdout.strip()

    for number in (job["job"], again):
        shown = cluster.run(["scontrol", "show", "job", number]).stdout
        wanted = "NumTasks=5 NtasksPerN:B:S:C=3: TimeLimit=1-12:00:00 MinMemoryNode=1M Partition=batch Account=climate"
        for text in [*wanted.split(), "OverSubscribe=NO", "MailUser=a@b.test MailType=BEGIN,FAIL", f"JobName={name}\n"]:
            assert text in shown
    (row,) = cluster.jobwarden("jobs", "--scheduler=slurm", job["job"])["jobs"]
    assert (row["name"], row["state"], row["time_limit"], row["reason"]) == (name, "held", 129600, "JobHeldUser")


def test_grid_engine_receives_every_request_in_the_sites_own_terms(cluster):
    options = "-n4 --per-node=2 -t2h30m --memory=1G -qall.q -Aclimate --exclusive --gpus=2 --mail=end --email=a@b.test"
    refused = attempt(cluster, "gridengine", *options.split(), "true")
    assert (refused.returncode, "no complex named gpu" in refused.stderr) == (2, True)
    complexes = "ngpus g INT <= YES YES 0 0\\nalone al BOOL EXCL YES YES 0 0\\n"
    cluster.run(f"{{ qconf -sc; printf '{complexes}'; }} >complexes && qconf -Mc complexes")

    job = submit(cluster, "gridengine", *options.split(), HOLD["gridengine"], "--", "true")

    shown = dict(re.findall(r"^([\w ]+): +(.*)", cluster.run(["qstat", "-j", job["job"]]).stdout, re.MULTILINE))
    assert set(shown["hard resource_list"].split(",")) == {"h_rt=9000", "h_vmem=512M", "ngpus=1", "alone=true"}
    assert shown["parallel environment"] == "pairs range: 4"
    wanted = {"account": "climate", "mail_options": "e", "mail_list": "a@b.test", "hard_queue_list": "all.q"}
    assert shown.items() >= wanted.items()
    (row,) = cluster.jobwarden("jobs", "--scheduler=gridengine", job["job"])["jobs"]
    assert (row["state"], row["slots"], row["time_limit"]) == ("held", 4, 9000)


def test_placement_that_no_parallel_environment_gives_is_refused(cluster):
    done = attempt(cluster, "gridengine", "-n6", "--per-node=3", "true")

    assert done.returncode == 2
    assert "loose ($round_robin), pairs (2), singles (1), tight ($round_robin)" in done.stderr


def test_array_has_its_worst_tasks_ending_and_a_dependent_job_runs_after_it(cluster, scheduler):
    task = "echo task $JOBWARDEN_TASK; touch done.$JOBWARDEN_TASK; exit $((JOBWARDEN_TASK == 3 ? 99 : 0))"
    array = submit(cluster, scheduler, "-C", f"50%d {scheduler}", "--array=1-5:2%2", "--", "sh", "-c", task)
    later = submit(cluster, scheduler, "-C", f"50%d {scheduler}", "--after", array["job"], "--", "ls", "done.5")

    first, second = finish(cluster, scheduler, array["job"], later["job"], status=1)["jobs"]

    assert (first["state"], first["exit_status"], second["state"]) == ("failed", 99, "completed")
    assert [(each["task"], each["exit_status"]) for each in first["tasks"]] == [(1, 0), (3, 99), (5, 0)]
    assert cluster.file(array["output"] + ".5").read_text() == "task 5\n"
    assert finish(cluster, scheduler, array["job"] + {"slurm": "_5", "gridengine": ".5"}[scheduler])["exit_status"] == 0


def test_wait_does_not_hang_on_a_job_that_can_never_start(cluster):
    failing = submit(cluster, "slurm", "--", "false")
    blocked = submit(cluster, "slurm", "--after-ok", failing["job"], "--", "true")

    ended = finish(cluster, "slurm", blocked["job"], status=1)

    assert (ended["state"], ended["reason"], ended["ended"]) == ("error", "DependencyNeverSatisfied", False)


def test_job_deleted_before_it_started_is_cancelled_and_has_no_exit_status(cluster, scheduler):
    job = submit(cluster, scheduler, HOLD[scheduler], "--", "true")["job"]
    assert finish(cluster, scheduler, "--wait-timeout=0", job, status=1)["state"] == "held"
    cluster.delete(scheduler, job)

    ended = finish(cluster, scheduler, job, status=1)

    assert (ended["state"], ended["exit_status"]) == ("cancelled", None)


def test_job_of_which_there_is_no_trace_is_not_a_success(cluster, scheduler):
    assert finish(cluster, scheduler, "999999", status=1)["state"] == "unknown"
    assert cluster.jobwarden("jobs", "--scheduler", scheduler, "999999", status=1)["missing"] == ["999999"]


def test_wait_reports_a_job_that_was_submitted_by_hand(cluster, scheduler):
    job = cluster.submit(scheduler, "exit 7")
    wait_until(lambda: job not in cluster.queue(scheduler), "it to end before we look")

    assert finish(cluster, scheduler, job, status=1)["exit_status"] == 7


def test_grid_engine_job_that_runs_out_of_time_says_so(cluster):
    job = submit(cluster, "gridengine", "-t2s", "--", "sleep", "600")

    assert finish(cluster, "gridengine", job["job"], status=1)["state"] == "timeout"


def test_waiting_for_many_jobs_costs_one_query_a_round(cluster, scheduler):
    jobs = [submit(cluster, scheduler, HOLD[scheduler], "--", "true")["job"] for _ in range(3)]
    program = {"slurm": "squeue", "gridengine": "qstat"}[scheduler]

    def queries(*timing):
        with cluster.temporary(f"/srv/bin/{program}", f'#!/bin/sh\necho >>calls\nexec /usr/bin/{program} "$@"\n'):
            cluster.run("rm -f calls", user="alice")
            finish(cluster, scheduler, *timing, *jobs, status=1)
        return len(cluster.file("/home/alice/calls").read_text())

    # A long interval leaves room for one more round at most, at the very end.
    assert queries("--wait-timeout=1.5", "--interval=60") - queries("--wait-timeout=0") <= 1


def test_two_runs_at_once_with_one_key_give_one_job(cluster, scheduler):
    command = ["jobwarden", "submit", "--json", "--scheduler", scheduler, "--key=race", HOLD[scheduler], "true"]
    runs = [cluster.spawn(command, user="alice", stdout=subprocess.PIPE) for _ in range(4)]
    results = [json.loads(run.communicate()[0]) for run in runs]

    assert {result["job"] for result in results} == cluster.queue(scheduler).keys()
    assert sum(result["changed"] for result in results) == 1


def test_retry_after_a_lost_reply_gives_the_job_that_went_in(cluster, scheduler):
    program, lister = PROGRAM[scheduler], {"slurm": "squeue", "gridengine": "qstat"}[scheduler]
    lossy = f'#!/bin/sh\n/usr/bin/{program} "$@" >/dev/null\necho "Socket timed out on send/recv" >&2\nexit 1\n'
    with cluster.temporary(f"/srv/bin/{program}", lossy), cluster.temporary(f"/srv/bin/{lister}", "#!/bin/sh\nexit 1"):
        for _ in range(2):  # while the scheduler cannot be asked, a retry submits nothing
            assert attempt(cluster, scheduler, "--key=lost", HOLD[scheduler], "true").returncode == 1

    again = submit(cluster, scheduler, "--key=lost", HOLD[scheduler], "--", "true")

    assert (list(cluster.queue(scheduler)), again["changed"]) == ([again["job"]], False)


def test_keyed_job_that_went_in_is_found_whatever_the_error_says(cluster):
    with cluster.temporary("/srv/bin/sbatch", '#!/bin/sh\n/usr/bin/sbatch "$@" >/dev/null; echo oops >&2; exit 1\n'):
        job = submit(cluster, "slurm", "--key=oops", HOLD["slurm"], "--", "true")

    assert (list(cluster.queue("slurm")), "oops" in job["notes"][0]) == ([job["job"]], True)


def test_attempt_that_arrives_after_the_retry_does_not_run_the_command(cluster):
    delayed = '#!/bin/sh\ncp job.sh /home/alice/late.sh\necho "Socket timed out" >&2\nexit 1\n'
    arguments = ("--key=late", "-Clate", "--", "sh", "-c", "echo >>runs")
    with cluster.temporary("/srv/bin/sbatch", delayed):
        assert "Run again with the same key" in attempt(cluster, "slurm", *arguments).stderr
    retried = submit(cluster, "slurm", *arguments)["job"]
    late = cluster.run("sbatch --parsable late.sh", user="alice").stdout.strip()

    states = [job["state"] for job in finish(cluster, "slurm", retried, late, status=1)["jobs"]]

    assert states == ["completed", "failed"]
    assert cluster.file("/home/alice/late/runs").read_text() == "\n"


def test_retry_after_the_controller_hung_runs_the_command_once(cluster):
    arguments = ("--key=hung", "-Chung", "--", "sh", "-c", "echo >>runs")
    with cluster.frozen("head", "slurmctld", user="slurm"):
        done = attempt(cluster, "slurm", "--timeout=1", *arguments)
    assert (done.returncode, "may exist" in done.stderr) == (1, True)

    finish(cluster, "slurm", submit(cluster, "slurm", *arguments)["job"])

    wait_until(lambda: not cluster.queue("slurm"), "any other attempt to end")
    assert cluster.file("/home/alice/hung/runs").read_text() == "\n"


def test_salloc_gives_the_id_of_a_job_that_has_to_wait(cluster):
    job = submit(cluster, "slurm", "--allocate", HOLD["slurm"], "--", "true")["job"]

    assert cluster.queue("slurm") == {job: "PD"}


def test_key_is_free_again_after_a_refusal_and_is_not_shared_by_different_work(cluster):
    assert "invalid partition" in attempt(cluster, "slurm", "--key=k", "-qnone", "true").stderr
    assert submit(cluster, "slurm", "--key=k", "--", "true")["changed"]
    assert "another command" in attempt(cluster, "slurm", "--key=k", "false").stderr


def test_root_must_say_whose_job_it_is_and_keeps_its_variables(cluster, scheduler):
    assert "would run as root" in attempt(cluster, scheduler, "true", user="root").stderr
    assert "only root" in attempt(cluster, scheduler, "--user=bob", "true").stderr

    arguments = ("--user=bob", "-C~/runs", "--", "sh", "-c", "id -un; echo ${TOKEN:-none}")
    job = submit(cluster, scheduler, *arguments, user="root", env={"TOKEN": "secret"})
    for user in ("root", "bob"):
        assert finish(cluster, scheduler, job["job"], user=user)["run_dir"] == job["run_dir"]

    assert cluster.file(job["output"]).read_text() == "bob\nnone\n"
    assert (job["run_dir"].startswith("/home/bob/runs/"), cluster.file(job["run_dir"]).stat().st_uid) == (True, 2002)
    entry = json.loads(cluster.file("/var/log/jobwarden/submissions.jsonl").read_text().splitlines()[-1])
    assert entry.items() >= {"who": "root", "user": "bob", "job": job["job"], "scheduler": scheduler}.items()


@pytest.mark.parametrize("scheduler", ["slurm", "gridengine", "local"])
def test_interactive_job_uses_the_callers_streams_and_gives_its_exit_status(cluster, scheduler):
    done = attempt(
        cluster, scheduler, "-i", "--", "sh", "-c", 'read x; echo "$x:$1"; exit 5', "sh", "a  b", stdin="in\n"
    )

    assert (done.returncode, "in:a  b\n" in done.stdout) == (5, True), done.stderr
    assert cluster.file(done.stdout.split()[-1] + "/job.output").read_text() == "in:a  b\n"


def test_interrupt_reaches_a_local_job_in_the_foreground(cluster):
    child = cluster.spawn(["jobwarden", "submit", "--scheduler=local", "-i", "sleep", "777"], user="alice")
    wait_until(lambda: cluster.processes(matching="^sleep 777", hosts=["head"]), "the job")

    cluster.signal(cluster.processes(matching="jobwarden submit", hosts=["head"]), signal.SIGINT)

    assert child.wait(60) == 130
    assert not cluster.processes(matching="^sleep 777", hosts=["head"])


def test_local_runs_mpi_and_enforces_the_walltime(cluster):
    parallel = submit(cluster, "local", "-n2", "--", "placement", *ARGUMENTS)
    slow = submit(cluster, "local", "-t1s", "--", "sleep", "600")

    ended = finish(cluster, "local", parallel["job"], slow["job"], status=1)["jobs"]

    assert [job["state"] for job in ended] == ["completed", "timeout"]
    assert [(rank.host, rank.arguments) for rank in ranks(cluster, parallel["output"])] == [("head", ARGUMENTS)] * 2


def test_job_in_a_hidden_partition_with_a_name_that_is_not_utf8_is_listed(cluster):
    cluster.run("scontrol create partitionname=secret nodes=node1 hidden=yes")
    job = cluster.submit("slurm", "true", "--hold", "-p", "secret", "-J", "caf\udce9|x")
    assert job not in cluster.run("squeue -ho %i", user="alice").stdout.split()

    env = {"LANG": "C", "SQUEUE_PARTITION": "batch"}
    (row,) = cluster.jobwarden("jobs", "--scheduler=slurm", user="alice", env=env)["jobs"]

    assert (row["job"], row["name"], row["queue"], row["time_limit"]) == (job, "caf\ufffd|x", "secret", None)
    assert "|x" in cluster.run("jobwarden jobs --scheduler=slurm", user="alice", env=env).stdout


def test_admins_profile_claims_its_host_and_sets_defaults_and_limits(cluster):
    profile = {
        "scheduler": "slurm",
        "hosts": ["hea?"],
        "max_per_node": 2,
        "max_nodes": 3,
        "defaults": {"walltime": "9m"},
    }
    with cluster.temporary("/etc/jobwarden/profiles/ours.json", json.dumps(profile), mode=0o644):
        job = submit(cluster, "auto", "--dry-run", "-n5", "--", "true")
        refused = attempt(cluster, "auto", "-n7", "true")

    assert {"--nodes=3", "--ntasks-per-node=2", "--time=00:09:00"} <= set(job["submit_command"])
    assert (job["job"], cluster.file(job["run_dir"]).exists(), cluster.queue("slurm")) == (None, False, {})
    assert "ours allows at most 3 nodes" in refused.stderr


def test_query_that_fails_on_the_result_still_gives_the_id(cluster):
    done = attempt(cluster, "slurm", "--query=length(changed)", HOLD["slurm"], "true")
    (job,) = cluster.queue("slurm")
    assert (done.returncode, f"Submitted job {job} " in done.stderr) == (1, True)


def test_directory_may_name_a_users_home(cluster):
    assert submit(cluster, "slurm", "--dry-run", "-C~alice/x", "true")["run_dir"].startswith("/home/alice/x/")
    assert "names no user's home" in attempt(cluster, "slurm", "-C~nobody-here/x", "true").stderr


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("jobwarden submit --scheduler slurm --timeout 9999999 true", 2, "more than a day"),
        ("jobwarden sweep --scheduler slurm --deadline 9999999", 2, "more than a day"),
        ("jobwarden cleanup --scheduler slurm --grace 9999999 7001", 2, "more than a day"),
        ("jobwarden jobs --scheduler slurm >/dev/full", 1, "No space left"),
        ("uginfo", 2, "-cluster gridengine or UGSUBMIT_TYPE"),
    ],
)
def test_fault_is_one_line_that_names_its_cause(cluster, line, status, words):
    done = cluster.run(line, user="alice", check=False)
    assert (done.returncode, words in done.stderr, done.stderr.count("\n")) == (status, True, 1)
