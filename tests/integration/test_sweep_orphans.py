"""What a sweep ends, and what it must not."""

import time

import pytest

from tests.integration.cleaning import (
    LEAK,
    ONE_PORT,
    hosts_of,
    job_variables,
    leak,
    left,
    login,
    named,
    places,
    plant,
    ranks,
    results,
    serial,
)
from tests.integration.sweeping import launch_by_hand, orphan_a_launch, sweep
from tests.lab.cluster import wait_until

pytestmark = pytest.mark.on("current", "classic")


@pytest.mark.parametrize("recipe", [LEAK, "lam ssh noterm"])
def test_orphans_go_while_their_owners_other_jobs_run_on_the_same_nodes(cluster, scheduler, recipe):
    for live in ("openmpi ssh daemon", "mpich selfssh plain", "lam ssh plain"):
        cluster.start_mpi(scheduler, live)
    alive = left(cluster)
    job, leaked = leak(cluster, scheduler, recipe)
    planned = sweep(cluster, scheduler, "--dry-run")
    assert results(planned, "would end") >= places(leaked)
    assert leaked <= left(cluster)
    result = sweep(cluster, scheduler, "--strays", "kill")
    # A lamd starts tkill as it dies. That is born after its job, so it is spared, and it exits by itself.
    wait_until(lambda: not cluster.processes("alice", "^tkill"), "tkill to exit")
    assert left(cluster) == alive
    groups = [group for group in result["groups"] if not group["command"].startswith("tkill")]
    assert [(group["job"], group["user"], group["result"]) for group in groups] == [(job, "alice", "ended")]
    assert result["groups"][0]["memory_bytes"] > 0
    assert not sweep(cluster, scheduler)["changed"]


def test_other_schedulers_jobs_and_orphans_are_left_to_it(cluster):
    leak(cluster, "slurm")
    cluster.start_mpi("slurm", "openmpi ssh daemon")
    before = left(cluster)
    assert sweep(cluster, "gridengine", "--strays", "kill")["processes"] == []
    assert left(cluster) == before


def test_suspended_job_is_alive(cluster, scheduler):
    job = cluster.start_mpi(scheduler, LEAK)
    cluster.run(["qmod", "-sj", job] if scheduler == "gridengine" else ["scontrol", "suspend", job])
    before = left(cluster)
    assert sweep(cluster, scheduler, "--strays", "kill")["processes"] == []
    assert left(cluster) == before


def test_login_and_interactive_job_outlive_the_users_last_batch_job(cluster):
    login(cluster, "node2", "exec -a editor sleep 600")
    login(cluster, "head", "srun -w node3 --pty bash -c 'setsid -f sleep 601; exec -a interactive sleep 600'")
    named(cluster, "editor"), named(cluster, "interactive")
    before = left(cluster)
    leak(cluster, "slurm")
    sweep(cluster, "slurm", "--strays", "kill")
    assert left(cluster) == before


def test_earlier_run_of_a_requeued_job_goes_and_the_new_run_stays(cluster, scheduler):
    job = cluster.start_mpi(scheduler, LEAK, *(["-r", "y"] if scheduler == "gridengine" else []))
    earlier = ranks(cluster, hosts=hosts_of(cluster, scheduler, job)[1:])
    time.sleep(2.2)  # schedulers count whole seconds
    if scheduler == "gridengine":
        script = cluster.processes("alice", "job.sh")
        wait_until(lambda: cluster.queue(scheduler)[job] == "r", "the scheduler to see it run")
        cluster.run(["qmod", "-rj", job])
        # The old master may take a minute to be told.
        cluster.signal(script | cluster.processes("alice", "^/usr/bin/mpirun.* -n 4 "), 9)
        wait_until(lambda: len(cluster.processes("alice", "^/usr/bin/mpirun.* -n 4 ")) == 0, "the first run to end")
    else:
        cluster.run(["scontrol", "requeue", job])
        wait_until(lambda: cluster.queue("slurm")[job] == "PD", "the requeue")
        time.sleep(1.1)  # nodes refuse a run that starts in the second in which the last one was revoked
        cluster.run(["scontrol", "update", f"job={job}", "starttime=now"])
    # Grid Engine keeps the new run off the first one's master.
    size = 3 if scheduler == "gridengine" else 4
    cluster.wait_for_output(scheduler, job, times=4 + size)
    new = {rank for rank in ranks(cluster) if rank.start > max(old.start for old in earlier) + 200}
    assert len(new) == size
    assert earlier <= ranks(cluster)
    sweep(cluster, scheduler)
    assert ranks(cluster) == new
    assert cluster.queue(scheduler)[job] in ("R", "Rr", "Rt")


@pytest.mark.parametrize(("mpi", "source"), [("openmpi", "node1"), ("mpich", "node1"), ("openmpi", "head")])
def test_launch_whose_launcher_is_gone_is_ended_and_one_with_a_launcher_is_not(cluster, mpi, source):
    launch_by_hand(cluster, mpi, source)
    alive = left(cluster)
    orphan_a_launch(cluster, mpi, source)
    time.sleep(1.1)  # a job that starts later cannot have started it
    serial(cluster, "slurm")
    named(cluster, "sleep")  # in the middle of its exec it has no name
    alive |= cluster.processes("alice", "slurm_script|^sleep")
    result = sweep(cluster, "slurm")
    assert left(cluster) == alive
    assert {
        row["launch"].split(":")[0].split(" on ")[1] for row in result["processes"] if row["result"] == "ended"
    } == {source}


def test_launch_that_a_live_job_may_have_started_is_spared_until_that_job_ends(cluster, scheduler):
    job = serial(cluster, scheduler)
    helpers = orphan_a_launch(cluster)
    for asked in ("gridengine", "slurm"):
        assert places(helpers) <= results(sweep(cluster, asked, "--strays", "kill"), "spared")
    assert ranks(cluster) == helpers
    cluster.delete(scheduler, job)
    wait_until(lambda: not cluster.processes("alice", "^sleep"), "the job to end")
    sweep(cluster, scheduler)
    assert left(cluster) == set()


def test_launch_is_spared_while_its_launchers_host_cannot_be_asked(cluster):
    orphans = orphan_a_launch(cluster)
    with cluster.frozen("node1", "sshd"):
        result = sweep(cluster, "slurm", "--hosts", "node[2-3]", "--strays", "kill", "--deadline", "4", status=1)
    assert {row["why"] for row in result["processes"]} == {"its launcher's host could not be asked"}
    assert result["hosts"]["unreachable"] == ["node1"]
    assert ranks(cluster) == orphans


def test_each_slice_is_right_on_its_own_and_signals_nothing_outside_itself(cluster, scheduler):
    orphans = orphan_a_launch(cluster, user="bob")
    for recipe in ("openmpi ssh daemon", "openmpi selfssh plain", "lam ssh plain"):
        cluster.start_mpi(scheduler, recipe)
    alive = left(cluster)
    orphans |= leak(cluster, scheduler, user="bob")[1]
    for host in cluster.nodes:
        result = sweep(cluster, scheduler, "--hosts", host, "--strays", "kill")
        orphans = {orphan for orphan in orphans if orphan.host != host}
        assert (left(cluster), ranks(cluster, "bob")) == (alive, orphans)
        assert result["hosts"]["asked"] == [host]


def test_strays_are_reported_and_ended_only_on_request(cluster):
    stray = plant(cluster, "miner")
    launcher, its = launch_by_hand(cluster)
    daemon = plant(cluster, "backup", user="root")
    cluster.spawn(["ssh", "node4", "exec -a copying sleep 600"], user="alice")
    attended = named(cluster, "copying")
    result = sweep(cluster, "slurm")
    assert results(result, "stray") >= places([stray, launcher, *its])
    assert not result["changed"]
    sweep(cluster, "slurm", "--strays", "kill")
    assert left(cluster) == attended
    assert daemon in cluster.processes("root")
    cluster.signal([daemon], 9)


def test_newborn_are_spared_by_default(cluster):
    _, leaked = leak(cluster, "slurm")
    result = cluster.jobwarden("sweep", "--scheduler", "slurm")
    assert {row["why"] for row in result["processes"]} == {"younger than min_age"}
    assert left(cluster) == leaked


@pytest.mark.on("classic", "current")
@pytest.mark.parametrize(
    "exemption",
    [
        ("--exempt-user", "alice"),
        ("--exempt-group", "alice"),
        ("--exempt-command", "keep*"),
        ("--exempt-rule", "starts_with(command, 'keeper') && host == 'node1'"),
    ],
    ids=lambda exemption: exemption[0],
)
def test_exemption_covers_orphans_strays_and_their_children(cluster, exemption):
    parent = "(exec -a child sleep 600) & exec -a {} sleep 600"
    plant(cluster, "keeper1", env=job_variables("slurm", "7001"), command=parent.format("keeper1"))
    plant(cluster, "keeper2", command=parent.format("keeper2"))
    wait_until(lambda: len(cluster.processes("alice", "^child")) == 2, "the children")
    exempt = left(cluster)
    plant(cluster, "goalkeeper", user="bob", env=job_variables("slurm", "7002"))
    assert results(sweep(cluster, "slurm", "--strays", "kill", *exemption), "spared") == places(exempt)
    assert (left(cluster), left(cluster, "bob")) == (exempt, set())


def test_cleanup_that_a_dead_host_interrupted_is_finished_with_its_files(cluster):
    job = cluster.start_mpi("slurm", "openmpi selfssh daemon", ranks_per_host=2)
    cluster.run("rm -f /var/lib/jobwarden/surveys/*")
    # The host is surveyed, and then stops answering before it is reaped.
    scancel = '#!/bin/sh\ntouch /tmp/down\nkill $(cat /tmp/session) 2>/dev/null\nexec /usr/bin/scancel "$@"\n'
    ssh = """#!/bin/sh
case "$*" in *" node4 "*) [ ! -e /tmp/down ] || exit 255; echo $$ >/tmp/session; esac
exec /usr/bin/ssh "$@"
"""
    with cluster.temporary("/srv/bin/scancel", scancel), cluster.temporary("/srv/bin/ssh", ssh):
        assert cluster.playbook("cleanup_job", job=job, scheduler="slurm", check=False).returncode
    cluster.run("rm /tmp/down")
    assert {process.host for process in left(cluster)} == {"node4"}
    result = sweep(cluster, "slurm")
    assert left(cluster) == set()
    assert {row["job"] for row in result["processes"]} == {job}
    assert not cluster.run("ls /dev/shm/*_segment.*", "node4", check=False).stdout
    assert not cluster.run("ls /var/lib/jobwarden/surveys/*.json", check=False).stdout


def test_overlapping_sweeps_and_cleanups_are_harmless(cluster):
    cluster.start_mpi("slurm", LEAK, user="bob")
    alive = left(cluster, "bob")
    job, _ = leak(cluster, "slurm", "lam ssh noterm")
    commands = [["sweep", "--min-age", "0"], ["cleanup", job]] * 2
    running = [cluster.spawn(["jobwarden", *each, "--scheduler", "slurm", "--grace", "0.5"]) for each in commands]
    assert [each.wait() for each in running] == [0] * 4
    # A lamd starts tkill as it dies. That is born after its job, so it is spared, and it exits by itself.
    rest = {process for process in left(cluster) if not process.command.startswith("tkill")}
    assert (rest, left(cluster, "bob")) == (set(), alive)


@pytest.mark.on("classic")  # under systemd, /dev cannot be moved
def test_gpu_devices_are_reported(cluster):
    # The host gets a /dev of its own, with a stand-in for a GPU.
    private = "mount -t tmpfs dev /mnt; cp -a /dev/{null,zero,urandom,tty,fd,std*,ptmx} /mnt; mkdir /mnt/{shm,pts}"
    moved = "mount --bind /dev/shm /mnt/shm; mount --bind /dev/pts /mnt/pts; mount --move /mnt /dev"
    cluster.run(f"{private}; mknod -m 666 /mnt/nvidia1 c 1 3; {moved}", "node4")
    try:
        plant(
            cluster,
            "cuda",
            "node4",
            env=job_variables("slurm", "7003"),
            command="exec -a cuda sleep 600 9</dev/nvidia1",
        )
        assert [group["gpus"] for group in sweep(cluster, "slurm")["groups"]] == [["node4:/dev/nvidia1"]]
    finally:
        cluster.run("umount -l /dev", "node4")


def test_live_launch_on_a_dead_jobs_hydra_port_is_spared(cluster):
    mpirun = f"{ONE_PORT}; mpirun.mpich -launcher ssh -hosts node2,node3 /srv/bin/rank.mpich nompi"
    job = cluster.submit("slurm", mpirun, "-w", "node[1-3]", nodes=3)
    cluster.wait_for_output("slurm", job, times=2)
    cluster.signal(cluster.processes("alice", r"^\S*hydra_pmi_proxy "), 19)
    cluster.delete("slurm", job)
    cluster.signal(left(cluster, hosts=["node1"]), 9)
    old = ranks(cluster)
    cluster.spawn(["ssh", "node1", mpirun], "head", "alice")
    live = wait_until(lambda: len(new := ranks(cluster) - old) == 2 and new, "the new ranks")
    sweep(cluster, "slurm")
    assert (len(old), ranks(cluster)) == (2, live)


def test_logins_launch_with_a_dead_jobs_variables_is_spared_whether_or_not_its_host_answers(cluster):
    stale = " ".join(f"{name}={value}" for name, value in job_variables("slurm", "4242").items())
    login(cluster, "node1", f"{stale} mpirun.mpich -launcher ssh -hosts node2,node3 /srv/bin/rank.mpich nompi")
    live = wait_until(lambda: len(found := ranks(cluster)) == 2 and found, "the ranks")
    sweep(cluster, "slurm")
    with cluster.frozen("node1", "sshd"):
        sweep(cluster, "slurm", "--deadline", "4", status=1)
    assert ranks(cluster) == live


def test_sweep_of_one_owner_leaves_anothers_interrupted_cleanup_for_later(cluster):
    job = cluster.start_mpi("slurm", "openmpi selfssh noterm")
    with cluster.temporary("/srv/bin/scancel", '#!/bin/sh\n/usr/bin/scancel "$@"\nkill -9 $PPID\n'):
        cluster.run(["jobwarden", "cleanup", "--scheduler", "slurm", job], check=False)
    wait_until(lambda: job not in cluster.queue("slurm"), "the job to go")
    assert not sweep(cluster, "slurm", "--owner", "bob")["changed"]
    assert sweep(cluster, "slurm")["orphaned_jobs"] == [job]
    assert left(cluster) == set()


@pytest.mark.on("classic")  # with cgroups, Slurm itself ends what the earlier run left
def test_slice_ends_the_earlier_run_of_a_job_that_now_runs_elsewhere(cluster):
    job = serial(cluster, "slurm", "[[ $SLURM_RESTART_COUNT ]] || setsid -f bash -c 'exec -a earlier sleep 600'")
    named(cluster, "earlier")
    cluster.run(["scontrol", "requeue", job])
    wait_until(lambda: cluster.queue("slurm")[job] == "PD", "the requeue")
    time.sleep(3.1)  # schedulers count whole seconds
    cluster.run(["scontrol", "update", f"job={job}", "reqnodelist=node2", "starttime=now"])
    cluster.wait_for_output("slurm", job, times=2)
    sweep(cluster, "slurm", "--hosts", "node1")
    assert {process.host for process in left(cluster)} == {"node2"}


@pytest.mark.on("classic", "current")
def test_run_that_is_being_rescheduled_is_alive_while_its_shepherd_is(cluster):
    job = cluster.start_mpi("gridengine", "mpich ssh plain", "-r", "y", "-notify", before="trap '' USR1 USR2")
    wait_until(lambda: cluster.queue("gridengine")[job] == "r", "it to run")
    time.sleep(1.5)
    with cluster.frozen(hosts_of(cluster, "gridengine", job)[0], "sge_execd"):
        cluster.run(f"qhold {job}; qmod -rj {job}")
        assert not sweep(cluster, "gridengine")["changed"]
        cluster.run(["qdel", job])
        result = sweep(cluster, "gridengine", status=1)
        assert f"Job {job} is not listed, but had a live shepherd" in result["notes"][0]
        assert f"has outlived job {job}" in result["msg"]
        assert len(ranks(cluster)) == 4
