"""Cleanups and sweeps on the real OpenPBS, Torque and volclava. The imported tests are those that Slurm passes."""

import contextlib
import importlib
import re

import pytest

from tests.integration import test_cleanup_bystanders as bystanders
from tests.integration import test_cleanup_leaks as leaks
from tests.integration import test_cleanup_targets as targets
from tests.integration import test_sweep_soak as soak
from tests.integration.cleaning import LEAK, clean, leak, left, named, ranks, serial
from tests.integration.sweeping import sweep
from tests.lab.cluster import wait_until

SERVERS = ("openpbs", "torque", "volclava")
PBS = pytest.mark.only_on("openpbs", "torque")

test_same_users_other_job_is_untouched = bystanders.test_same_users_other_job_is_untouched
test_login_is_spared_even_with_the_jobs_variables = bystanders.test_login_is_spared_even_with_the_jobs_variables
test_mpirun_by_hand_is_spared = bystanders.test_mpirun_by_hand_in_a_login_is_spared_on_every_host
test_cleanup_with_the_jobs_variables_spares_itself = bystanders.test_cleanup_run_with_the_jobs_variables_spares_itself
test_serial_job_is_cleaned_on_its_own_host_only = targets.test_serial_job_is_cleaned_on_its_own_host_only
test_deleted_jobs_leftovers_are_cleaned = targets.test_leftovers_of_a_job_that_was_already_deleted_are_cleaned
test_leftovers_only_never_deletes = targets.test_leftovers_only_never_deletes


@contextlib.contextmanager
def setting(cluster, target, name, value, afterwards=None):
    """One of qmgr's, for a while."""
    cluster.run(["qmgr", "-c", f"set {target} {name} = {value}"])
    try:
        yield
    finally:
        cluster.run(["qmgr", "-c", f"set {target} {name} = {afterwards}" if afterwards else f"unset {target} {name}"])


def queue_of(scheduler):
    return "queue workq" if scheduler == "pbs" else "queue batch"


def requeue(cluster, scheduler, job):
    cluster.run(f"{importlib.import_module(f'tests.lab.drivers.{scheduler}').REQUEUE} {job}")


@contextlib.contextmanager
def nothing_starts(cluster, scheduler):
    if scheduler != "lsf":
        with setting(cluster, "server", "scheduling", "false", "true"):
            yield
        return
    cluster.run("badmin qinact normal")
    try:
        yield
    finally:
        cluster.run("badmin qact normal")


# Each delete takes volclava ten seconds, so it gets one leak of each MPI.
@pytest.mark.parametrize(
    "recipe",
    [
        each if each in (LEAK, "openmpi ssh daemon", "lam ssh noterm") else pytest.param(each, marks=PBS)
        for each in leaks.BOTH
    ],
)
def test_leak_is_cleaned(cluster, scheduler, recipe):
    leaks.test_leak_is_cleaned(cluster, scheduler, recipe, "")


@PBS
def test_no_live_process_is_lost_to_sweeps_and_every_orphan_goes(cluster, scheduler):
    soak.test_no_live_process_is_lost_and_every_orphan_goes(cluster, scheduler)


def test_requeued_job_that_waits_is_cleaned_where_it_ran(cluster, scheduler):
    job = cluster.start_mpi(scheduler, LEAK)
    with nothing_starts(cluster, scheduler):
        requeue(cluster, scheduler, job)
        wait_until(lambda: cluster.queue(scheduler).get(job) in ("Q", "PEND"), "the requeue")
        assert ranks(cluster), "the requeue was meant to leak"

        assert clean(cluster, scheduler, job)["jobs"][0]["deleted"]

    assert ranks(cluster) == set()


@PBS
def test_sweep_ends_an_earlier_run_and_spares_the_new_one(cluster, scheduler):
    job = cluster.start_mpi(scheduler, LEAK)
    earlier = ranks(cluster)
    with nothing_starts(cluster, scheduler):
        requeue(cluster, scheduler, job)
        wait_until(lambda: cluster.queue(scheduler)[job] == "Q", "the requeue")
        # Start times are whole seconds, so two runs must be a few apart to be told.
        wait_until(
            lambda: int(cluster.run(["ps", "-o", "etimes=", "-C", "rank.mpich"], min(ranks(cluster)).host).stdout) > 5,
            "age",
        )
    cluster.wait_for_output(scheduler, job, times=8)
    new = ranks(cluster) - earlier
    assert len(new) == 4 < len(ranks(cluster))

    sweep(cluster, scheduler)

    assert ranks(cluster) == new


def test_job_has_the_schedulers_notice_to_save_its_work(cluster, scheduler):
    saves = "trap : INT; trap 'trap \"\" TERM; sleep 3; echo saved; exit' TERM"
    # Torque ends a job with its login shell, which its manual tells users to guard so.
    profile = cluster.temporary("/home/alice/.bash_profile", "trap : TERM\n", user="alice")
    delay = contextlib.nullcontext() if scheduler == "lsf" else setting(cluster, queue_of(scheduler), "kill_delay", 60)
    with profile, delay:
        job = cluster.submit(scheduler, f"{saves}; echo ready; while :; do sleep 1; done")
        cluster.wait_for_output(scheduler, job)

        clean(cluster, scheduler, job)

    assert "saved" in cluster.output(scheduler, job)
    assert left(cluster) == set()


@PBS
def test_listing_that_is_hidden_from_root_on_another_host_ends_nothing(cluster, scheduler):
    job = cluster.start_mpi(scheduler, LEAK)
    before = left(cluster)
    with setting(cluster, "server", "query_other_jobs", "false", "true" if scheduler == "pbs" else "false"):
        for command, where in (
            ("sweep --min-age=0", {"host": "node1"}),
            (f"cleanup {job}", {"host": "node1"}),
            ("cleanup --owner=alice --all", {"host": "node1"}),
            (f"cleanup {job}", {"user": "bob"}),
        ):
            done = cluster.run(f"jobwarden {command}", check=False, **where)
            assert (done.returncode, "hide" in done.stdout + done.stderr) == (1, True), done
        doctor = cluster.run(["jobwarden", "doctor"], host="node1", check=False).stdout
        assert "hidden" in doctor
        assert "complete" not in doctor
        assert sweep(cluster, scheduler)["counts"]["ended"] == 0
    assert left(cluster) == before


def test_node_contradicts_a_listing_that_lacks_a_running_job(cluster, scheduler):
    cluster.start_mpi(scheduler, LEAK)
    before = left(cluster)
    real = cluster.run("command -v qstat || :").stdout.strip()
    if scheduler == "lsf":
        cluster.file("/srv/bin/bjobs").rename(cluster.file("/srv/bin/bjobs.real"))
        wrong = cluster.temporary("/srv/bin/bjobs", "#!/bin/sh\necho 'No job found' >&2")
    else:
        wrong = cluster.temporary("/srv/bin/qstat", f'#!/bin/sh\n[ "$1" != -B ] || exec {real} "$@"')
    with wrong:
        result = sweep(cluster, scheduler, "--trust-unproven", status=1)
    if scheduler == "lsf":
        cluster.file("/srv/bin/bjobs.real").rename(cluster.file("/srv/bin/bjobs"))

    assert (result["counts"]["ended"], left(cluster)) == (0, before)


def test_one_task_is_cleaned_and_then_the_array(cluster, scheduler):
    option = {"pbs": ("-J", "1-2"), "torque": ("-t", "1-2"), "lsf": ("-J", "a[1-2]")}[scheduler]
    index = "$PBS_ARRAY_INDEX$PBS_ARRAYID$LSB_JOBINDEX"
    job = cluster.submit(scheduler, f'setsid -f bash -c "exec -a task{index} sleep 600"; sleep 600', *option)
    named(cluster, "task1")
    second = named(cluster, "task2")

    clean(cluster, scheduler, f"{job}[1]")
    assert cluster.processes("alice", "^task") == second

    if scheduler != "lsf":
        assert f"{job}[]" in cluster.run(["jobwarden", "cleanup", job], check=False).stdout
        assert cluster.processes("alice", "^task") == second
    clean(cluster, scheduler, "--wait", job if scheduler == "lsf" else f"{job}[]")
    assert left(cluster) == set()


@PBS
def test_job_on_a_dead_mom_is_forced_out_once_its_processes_are_gone(cluster, scheduler):
    job = serial(cluster, scheduler)
    mom = cluster.run("readlink /proc/$(pgrep -ox pbs_mom)/exe", "node1").stdout.strip()
    cluster.run("mom=$(pgrep -ox pbs_mom); kill -9 $mom; while [ -e /proc/$mom ]; do sleep 0.1; done", "node1")
    try:
        clean(cluster, scheduler, "--force", job)
        assert (left(cluster), cluster.queue(scheduler)) == (set(), {})
    finally:
        cluster.run(f"rm -rf /var/spool/*/mom_priv/jobs/*; {mom} </dev/null &>/dev/null", "node1")
        wait_until(lambda: "state = free" in cluster.run("pbsnodes node1").stdout, "the MOM", 180)


@pytest.mark.only_on("torque")
def test_job_is_cleaned_when_its_id_has_an_alias_for_the_server(cluster, scheduler):
    with (
        setting(cluster, "server", "job_suffix_alias", "tom"),
        setting(cluster, "server", "display_job_server_suffix", "false"),
    ):
        jobs = [serial(cluster, scheduler, "setsid -f sleep 601") for _ in range(2)]

        clean(cluster, scheduler, jobs[0], f"{jobs[1]}.tom", "--wait")

    assert left(cluster) == set()


@PBS
def test_drained_node_is_offline_with_the_reason(cluster, scheduler):
    program = (
        "from ansible_collections.jobwarden.hpc.plugins.module_utils import schedulers\n"
        "from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.head import Head\n"
        "schedulers.choose(Head())."
    )
    cluster.run(["python", "-c", program + "drain(['node2'], 'jobwarden: a process would not die')"])
    try:
        shown = cluster.run("pbsnodes node2").stdout
        assert "offline" in shown
        assert "= jobwarden: a process would not die" in shown
        _, leaked = leak(cluster, scheduler, nodes=3)
        assert "node2" not in {rank.host for rank in leaked}
    finally:
        cluster.run(["python", "-c", program + "resume(['node2'])"])
    assert not re.search("offline|jobwarden", cluster.run("pbsnodes node2").stdout)
