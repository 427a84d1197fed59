"""submit_job.yml and the modules job_submit, job_info and job_wait."""

import json

import pytest

from tests.integration.submitting import ARGUMENTS, MPI, assert_two_on_each_of_two_nodes, finish, prepare, ranks

LAB = {"nodes": 2}
REPORT = "/home/root/report.json"


@pytest.fixture(scope="module", autouse=True)
def prepared(lab):
    prepare(lab)


def report(cluster):
    return json.loads(cluster.file(REPORT).read_text())


def play(cluster, tasks, *options):
    """Run tasks on the head as root, and return what they registered as `a`, `b` and so on."""
    names = [task["register"] for task in tasks]
    saved = "{{ dict(" + ", ".join(f"{name}={name}" for name in names) + ") | to_json }}"
    save = {"copy": {"content": saved, "dest": REPORT}, "check_mode": False}
    book = [{"hosts": "localhost", "gather_facts": False, "tasks": [*tasks, save]}]
    cluster.playbook(cluster.write("/home/root/play.yml", json.dumps(book)), *options)
    return report(cluster).values()


def test_playbook_runs_an_mpi_job_for_a_user_once(cluster, scheduler):
    job = {"command": ["placement", *ARGUMENTS], "processes": 4, "per_node": 2, "environment": MPI, "key": "mpi"}
    variables = {"scheduler": scheduler, "owner": "alice", "walltime": "10m", "report": REPORT, "job": job}

    done = cluster.playbook("submit_job", **variables)
    first = report(cluster)
    finish(cluster, scheduler, first["job"], user="root")

    assert f"Submitted job {first['job']} to {scheduler}" in done.stdout
    assert_two_on_each_of_two_nodes(ranks(cluster, first["output"]), ARGUMENTS)
    if scheduler == "slurm":  # the contract tests have keys on every scheduler
        assert "changed=0" in cluster.playbook("submit_job", **variables).stdout
        assert report(cluster)["job"] == first["job"]


@pytest.mark.parametrize("where", [["-i", "/home/root/inventory"], ["-e", "scheduler_host=node2"]])
def test_playbook_submits_on_the_head_that_it_is_given(cluster, where):
    cluster.write("/home/root/inventory", "[head]\nnode2\n[compute]\nnode1\n", mode=0o644)

    cluster.playbook("submit_job", *where, "-e", f"scheduler=local user=bob command='sleep 555' report={REPORT}")

    (row,) = cluster.jobwarden("jobs", "--scheduler=local", host="node2")["jobs"]
    assert (row["job"], row["owner"]) == (report(cluster)["job"], "bob")


def test_playbook_refuses_a_walltime_that_yaml_has_made_a_number(cluster):
    cluster.write("/home/root/vars.yml", "{scheduler: slurm, owner: alice, command: hostname, walltime: 24:00:00}")

    done = cluster.playbook("submit_job", "-e", "@/home/root/vars.yml", check=False)

    assert done.returncode != 0
    assert "86400 is a bare number" in done.stdout
    assert cluster.queue("slurm") == {}


def test_modules_submit_a_list_wait_for_it_and_agree_with_the_command_line(cluster, scheduler):
    jobs = [{"command": "true", "name": "good"}, {"command": ["sh", "-c", "exit 4"]}]
    ids = "{{ a.jobs | map(attribute='job') | list }}"
    on = {"scheduler": scheduler}

    submitted, ended, described = play(
        cluster,
        [
            {"jobwarden.hpc.job_submit": {**on, "user": "alice", "name": "bad", "jobs": jobs}, "register": "a"},
            {"jobwarden.hpc.job_wait": {**on, "job": ids}, "register": "b", "ignore_errors": True},
            {"jobwarden.hpc.job_info": {**on, "job": ids, "query": "jobs[].name"}, "register": "c"},
        ],
    )

    numbers = [job["job"] for job in submitted["jobs"]]
    assert [(job["state"], job["exit_status"]) for job in ended["jobs"]] == [("completed", 0), ("failed", 4)]
    assert (ended["failed"], described["query_result"]) == (True, ["good", "bad"])
    assert finish(cluster, scheduler, *numbers, status=1, user="root").items() <= ended.items()
    assert cluster.jobwarden("jobs", "--scheduler", scheduler, *numbers).items() <= described.items()


def test_list_is_checked_whole_first_and_a_later_refusal_returns_what_went_in(cluster):
    def task(name, second):
        options = {"scheduler": "slurm", "user": "alice", "command": "true", "scheduler_options": "--hold"}
        return {
            "jobwarden.hpc.job_submit": {**options, "jobs": [{}, second, {}]},
            "register": name,
            "ignore_errors": True,
        }

    wrong, refused = play(cluster, [task("a", {"walltime": "30:00"}), task("b", {"partition": "none"})])

    assert "job 2 of the list: walltime: 30:00 is ambiguous" in wrong["msg"]
    assert (refused["failed"], refused["changed"], "invalid partition" in refused["msg"]) == (True, True, True)
    assert [job["job"] for job in refused["jobs"]] == list(cluster.queue("slurm"))


def test_check_mode_returns_the_script_and_changes_nothing(cluster):
    options = {"scheduler": "slurm", "user": "carol", "command": "hostname", "processes": 2, "key": "dry"}
    tasks = [
        {"jobwarden.hpc.job_submit": options, "register": "a"},
        {"jobwarden.hpc.job_wait": {"job": "{{ a.job }}"}, "register": "b"},
    ]

    planned, _ = play(cluster, tasks, "--check")

    assert (planned["changed"], "mpirun -np 2 hostname" in planned["script"]) == (True, True)
    assert cluster.queue("slurm") == {}
    assert not cluster.file(planned["run_dir"]).exists()
    assert not cluster.file("/var/tmp/jobwarden-2003").exists()


def test_lost_reply_and_refusal_are_handled_as_the_user_who_cannot_read_ansibles_copy_of_our_code(cluster, scheduler):
    program, hold = {"slurm": ("sbatch", "--hold"), "gridengine": ("qsub", "-h")}[scheduler]
    options = {"scheduler": scheduler, "user": "alice", "command": "true", "scheduler_options": hold}
    lossy = f'#!/bin/sh\n/usr/bin/{program} "$@" >/dev/null && echo "Socket timed out" >&2; exit 1\n'
    tasks = [
        {"jobwarden.hpc.job_submit": {**options, "key": "lost"}, "register": "a"},
        {"jobwarden.hpc.job_submit": {**options, "key": "no", "queue": "none"}, "register": "b", "ignore_errors": True},
    ]

    with cluster.temporary(f"/srv/bin/{program}", lossy):
        found, refused = play(cluster, tasks)

    assert list(cluster.queue(scheduler)) == [found["job"]]
    assert {"slurm": "invalid partition", "gridengine": "unknown queue"}[scheduler] in refused["msg"]


def test_playbook_waits_for_an_array_whose_index_is_an_argument(cluster):
    array = {"command": "test @ != 2", "array": "1-2", "placeholder": "@"}

    done = cluster.playbook("submit_job", check=False, scheduler="slurm", owner="alice", wait=True, **array)

    assert (done.returncode, "task 2 failed with exit status 1" in done.stdout) == (2, True)
