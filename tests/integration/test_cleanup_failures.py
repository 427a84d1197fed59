"""When hosts, schedulers and the controller fail, the status is true and a second run finishes the work."""

import json
import re

import pytest

from tests.integration.cleaning import LEAK, clean, hosts_of, job_variables, left, places, plant, ranks, results
from tests.lab.cluster import wait_until

# Nothing but the stored survey can tie these ranks to their job once it is gone.
ANONYMOUS = "openmpi selfssh noterm"
DELETE = {"gridengine": "qdel", "slurm": "scancel"}
CHECKPOINT = """#!/usr/bin/python3
import signal, sys, time
def save(number, frame):
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    time.sleep(1.2)
    open(sys.argv[1], "w").write("saved")
    sys.exit()
signal.signal(signal.SIGTERM, save)
signal.signal(signal.SIGUSR2, save)
print("ready", flush=True)
time.sleep(600)
"""


def failing(cluster, scheduler, *arguments, **options):
    done = cluster.run(["jobwarden", "cleanup", "--scheduler", scheduler, *arguments], check=False, **options)
    assert done.returncode == 1, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize(("scheduler", "fault"), [("gridengine", "cut off"), ("slurm", "frozen")])
def test_dead_host_is_named_and_the_rest_are_cleaned(cluster, scheduler, fault):
    job = cluster.start_mpi(scheduler, "openmpi ssh daemon")
    dead = hosts_of(cluster, scheduler, job)[-1]
    with cluster.cut_off(dead) if fault == "cut off" else cluster.frozen(dead, "sshd"):
        result = clean(cluster, scheduler, "--deadline", "5", job, status=1)
        assert result["hosts"]["unreachable"] == [dead]
        assert result["msg"].startswith(f"{dead}: ")
        assert {process.host for process in left(cluster)} == {dead}
    assert {host for host, _ in results(clean(cluster, scheduler, job), "ended")} == {dead}
    assert left(cluster) == set()


@pytest.mark.parametrize("second_user", ["alice", "root"])
def test_run_after_a_crash_finishes_the_work(cluster, scheduler, second_user):
    job = cluster.start_mpi(scheduler, ANONYMOUS)
    crash = f'#!/bin/sh\n/usr/bin/{DELETE[scheduler]} "$@"\nkill -9 $PPID\n'
    with cluster.temporary(f"/srv/bin/{DELETE[scheduler]}", crash):
        assert cluster.run(
            ["jobwarden", "cleanup", "--scheduler", scheduler, job], user="alice", check=False
        ).returncode
    wait_until(lambda: job not in cluster.queue(scheduler), "the job to go")
    assert len(ranks(cluster)) == 4
    clean(cluster, scheduler, *([job] if second_user == "root" else ["--owner", "alice", "--all"]), user=second_user)
    assert left(cluster) == set()


def test_users_stored_survey_reaches_only_their_own_processes(cluster):
    victim = plant(cluster, "victim")
    boot_id = cluster.run(["cat", "/proc/sys/kernel/random/boot_id"]).stdout.strip()
    run = ["gridengine", "4242", "", ""]
    cluster.write("/dev/shm/vader_segment.victim", "data", host="node1", user="alice")
    record = {
        "version": 1,
        "scheduler": "gridengine",
        "clusters": ["/var/lib/gridengine/default"],
        "selector": "4242",
        "number": "4242",
        "hosts": ["node1"],
        "links": {},
        "targets": [[run, "4242", 2001, True, 0, 0, 0, []]],
        "known": {"node1": [[victim.pid, victim.start, 2001, [run, "says bob", True], boot_id, 2e9]]},
        "files": {"node1": [[2001, "/dev/shm/vader_segment.victim"]]},
    }
    name = "surveys/gridengine~4242~0.json"
    with cluster.temporary(f"/var/tmp/jobwarden-2002/{name}", json.dumps(record), user="bob"):
        assert not clean(cluster, "gridengine", "4242")["changed"]
    assert left(cluster) == {victim}
    with cluster.temporary(f"/var/lib/jobwarden/{name}", json.dumps(record)):  # from root, the same words count
        assert results(clean(cluster, "gridengine", "--dry-run", "4242"), "would end") == places([victim])


@pytest.mark.parametrize(
    "stand_in",
    ["echo 'error: access denied' >&2; exit 1", "exit 0", "exec sleep 60"],
    ids=["refuses", "does nothing", "hangs"],
)
def test_delete_that_fails_means_no_signal(cluster, scheduler, stand_in):
    job = cluster.start_mpi(scheduler, LEAK)
    before = left(cluster)
    with cluster.temporary(f"/srv/bin/{DELETE[scheduler]}", f"#!/bin/sh\n{stand_in}\n"):
        result = clean(cluster, scheduler, "--deadline", "4", job, status=1)
    assert "No process was signalled" in result["msg"]
    assert (result["changed"], left(cluster)) == (False, before)


@pytest.mark.parametrize(
    ("scheduler", "daemon", "user"), [("gridengine", "sge_qmaster", "root"), ("slurm", "slurmctld", "slurm")]
)
def test_scheduler_that_hangs_means_no_signal(cluster, scheduler, daemon, user):
    orphan = plant(cluster, "orphan", env=job_variables(scheduler, "5555"))
    with cluster.frozen("head", daemon, user):
        assert "no answer within 1 s" in failing(cluster, scheduler, "--deadline", "1", "5555")
    assert left(cluster) == {orphan}


def test_filters_in_the_callers_environment_hide_nothing(cluster, scheduler):
    job = cluster.start_mpi(scheduler, LEAK)
    before = left(cluster)
    filters = {"SQUEUE_PARTITION": "none", "SQUEUE_USERS": "bob", "SQUEUE_STATES": "PD", "SCANCEL_STATE": "PENDING"}
    with cluster.temporary("/home/root/.sge_qstat", "-u bob -s p -q none.q -f\n"):
        assert clean(cluster, scheduler, "--leftovers-only", job, env=filters)["jobs"][0]["state"] == "running"
        assert left(cluster) == before
        clean(cluster, scheduler, job, env=filters)
    assert left(cluster) == set()


def test_job_that_checkpoints_on_notice_keeps_its_checkpoint(cluster, scheduler):
    cluster.write("/srv/bin/checkpoint", CHECKPOINT)
    # The helper on the other host must also be left alone until the checkpoint is written.
    helper = f'trap "cat {scheduler}.saved >{scheduler}.seen; exit" TERM; echo ready; sleep 600 & wait'
    script = f"""other=node1; [[ $HOSTNAME != node1 ]] || other=node2
ssh -n $other '{helper}' &
exec /srv/bin/checkpoint {scheduler}.saved"""
    with cluster.slurm_setting("KillWait=30"):
        job = cluster.submit(scheduler, script, *(["-notify"] if scheduler == "gridengine" else []), nodes=4)
        cluster.wait_for_output(scheduler, job, times=2)
        clean(cluster, scheduler, "--grace", "20", job)  # for the helper's trap; it is over as soon as that is
    assert cluster.file(f"/home/alice/{scheduler}.seen").read_text() == "saved"
    assert left(cluster) == set()


def test_stuck_grid_engine_job_is_named_and_forced_only_once_verified(cluster):
    job = cluster.start_mpi("gridengine", LEAK)
    master, *_, last = hosts_of(cluster, "gridengine", job)
    with cluster.frozen(master, "sge_execd"):
        with cluster.frozen(last, "sshd"):
            unverified = clean(cluster, "gridengine", "--force", "--deadline", "4", job, status=1)
        assert (unverified["jobs"][0]["listed"], cluster.queue("gridengine")[job][0]) == (True, "d")
        waited = clean(cluster, "gridengine", "--wait", "--wait-timeout", "0.5", job, status=1)
        assert re.search(f"job {job} is stuck in d[rt], held by {master}", waited["msg"])
        assert not clean(cluster, "gridengine", "--force", job)["jobs"][0]["listed"]
        assert job not in cluster.queue("gridengine")
    assert left(cluster) == set()


def test_stuck_slurm_job_is_named_and_wait_sees_it_go(cluster):
    job = cluster.start_mpi("slurm", LEAK)
    with cluster.epilog_hangs("node3"):
        assert clean(cluster, "slurm", job)["jobs"][0]["listed"]
        wait_until(lambda: hosts_of(cluster, "slurm", job) == ["node3"], "the other nodes to complete")
        waited = clean(cluster, "slurm", "--wait", "--wait-timeout", "0.3", job, status=1)
        assert waited["jobs"][0]["listed_as"] == "COMPLETING"
        assert waited["jobs"][0]["held_by"] == ["node3"]
    assert not clean(cluster, "slurm", "--wait", job)["jobs"][0]["listed"]


def test_completing_slurm_job_is_cleaned_on_the_nodes_that_its_row_has_dropped(cluster):
    with cluster.epilog_hangs("node3"):  # first: node3 reads the setting some time after `scontrol reconfigure`
        job = cluster.start_mpi("slurm", LEAK)
        cluster.run(["scancel", job])
        wait_until(lambda: hosts_of(cluster, "slurm", job) == ["node3"], "the other nodes to complete")
        assert ranks(cluster, hosts=["node2", "node4"])
        clean(cluster, "slurm", job)
        assert left(cluster) == set()


def test_gone_job_whose_matches_span_users_ends_nothing_until_the_owner_is_given(cluster):
    planted = {user: plant(cluster, "x", user=user, env=job_variables("slurm", "6001")) for user in ("alice", "bob")}
    assert "alice, bob" in failing(cluster, "slurm", "6001")
    assert all(left(cluster, user) == {process} for user, process in planted.items())
    clean(cluster, "slurm", "--owner", "alice", "6001")
    assert (left(cluster), left(cluster, "bob")) == (set(), {planted["bob"]})


def test_names_and_commands_stay_text(cluster):
    name = "$(touch /tmp/run){{6*7}}\x1b[31m\n9|9"
    script = "setsid -f bash -c 'exec -a \"$SLURM_JOB_NAME\" sleep 600'; echo ready; sleep 600"
    job = cluster.submit("slurm", script, "-J", name)
    cluster.wait_for_output("slurm", job)
    shown = cluster.run(["jobwarden", "cleanup", "--scheduler", "slurm", "-n", job]).stdout
    shown += cluster.playbook("cleanup_job", job=job, scheduler="slurm", report="/tmp/report.json").stdout
    assert shown.count(r"$(touch /tmp/run){{6*7}}\x1b[31m\n9|9") == 4
    assert "\x1b" not in shown
    assert json.loads(cluster.file("/tmp/report.json").read_text())["jobs"][0]["name"] == name
    assert not any(cluster.file("/tmp/run", host).exists() for host in ("head", *cluster.nodes))


def test_every_delete_and_signal_is_logged_on_the_head_and_the_node(cluster, scheduler):
    job = cluster.start_mpi(scheduler, LEAK)
    result = cluster.run(["sudo", "jobwarden", "cleanup", "--json", "--scheduler", scheduler, job], user="carol").stdout
    ended = results(json.loads(result), "ended")

    def entries(log, host):
        lines = cluster.file(f"/var/log/jobwarden/{log}.jsonl", host).read_text().splitlines()
        return [
            entry for entry in map(json.loads, lines) if (entry.get("scheduler"), entry.get("job")) == (scheduler, job)
        ]

    delete, *signals = entries("audit", "head")
    assert (delete["event"], delete["owner"]) == ("delete", "alice")
    assert {(entry["host"], entry["pid"]) for entry in signals} == ended
    for entry in (delete, *signals):
        assert (entry["version"], entry["who"]) == (1, "root (sudo from carol)")
        assert entry["why"]
        assert entry["time"].endswith("Z")
    assert {(host, entry["pid"]) for host, _ in ended for entry in entries("signals", host)} == ended


@pytest.mark.parametrize("directory", ["/var/lib/jobwarden", "/var/log/jobwarden"])
def test_nothing_is_deleted_if_it_cannot_be_recorded(cluster, directory):
    job = cluster.start_mpi("slurm", LEAK)
    before = left(cluster)
    cluster.run(
        f"mkdir -p {directory}; mount -t tmpfs -o size=4k tmpfs {directory}; head -c 4096 /dev/zero >{directory}/x"
    )
    try:
        assert "No space left" in failing(cluster, "slurm", job)
    finally:
        cluster.run(["umount", directory])
    assert (left(cluster), cluster.queue("slurm")[job]) == (before, "R")
