"""On nodes with systemd, what a job left is known by where and when it was born, long after the job has ended."""

import time

import pytest

from tests.integration import workloads
from tests.integration.cleaning import clean, job_variables, login, named, places, results
from tests.integration.sweeping import sweep
from tests.integration.workloads import MAY_STAY, NEED_SYSTEMD, OVER_SSH, WITH_A_TERMINAL, WITH_VARIABLES, alive
from tests.lab.cluster import wait_until

LAB = {"release": "current", "nodes": 2, "proctrack": "linuxproc"}
MUST_END = [*OVER_SSH, *WITH_VARIABLES, *NEED_SYSTEMD]
QUIET = "</dev/null >/dev/null 2>&1"
SERVER = """#!/usr/bin/python3
import socket, sys, time
what = sys.argv[2]
family, address = (socket.AF_UNIX, what) if what[0] == "/" else (socket.AF_INET, ("node1", int(what)))
end = socket.socket(family)
if sys.argv[1] == "serve":
    end.bind(address), end.listen(), print("ready", flush=True)
    client = end.accept()
else:
    end.connect(address), print("ready", flush=True)
time.sleep(600)
"""


def nohup(cluster, name, source="head", host="node2", env=""):
    cluster.run(["ssh", "-n", host, f"{env} nohup bash -c 'exec -a {name} sleep 600' {QUIET} &"], source, "alice")
    return named(cluster, name)


def exports(scheduler, job):
    return " ".join(f"{name}={value}" for name, value in job_variables(scheduler, job).items())


def test_cleanup_ends_every_workload_and_names_the_six_that_may_stay(cluster, scheduler):
    others = workloads.start(cluster, scheduler, MAY_STAY, user="bob")
    bobs = alive(cluster, "bob")
    job = workloads.start(cluster, scheduler, [*MUST_END, *WITH_A_TERMINAL])
    time.sleep(3)  # a login that is about as old as an ssh could have made it, and would shield it
    from_login_host = nohup(cluster, "bystander", env=exports(scheduler, job))
    result = clean(cluster, scheduler, job)
    workloads.assert_gone(cluster, result, but=from_login_host | bobs)
    assert places(from_login_host) <= results(result, "spared")
    assert alive(cluster, "bob") == bobs
    assert workloads.unnamed(cluster, clean(cluster, scheduler, others), "bob") == set()
    workloads.end_roots(cluster)


def test_sweep_ends_what_an_ended_job_left_beside_the_same_in_a_newer_job(cluster):
    older = workloads.start(cluster, "slurm", MUST_END)
    cluster.planted_at = time.time()  # a job of this second could have started the last of those
    cluster.delete("slurm", older)
    old = alive(cluster)
    newer = workloads.start(cluster, "slurm", MUST_END)
    its = alive(cluster) - old
    result = sweep(cluster, "slurm")
    workloads.assert_gone(cluster, result, but=its)
    assert alive(cluster) == its

    # That sweep recorded the newer job. Slurm forgets it, and there are no accounts.
    cluster.delete("slurm", newer)
    with cluster.temporary("/srv/bin/squeue", "#!/bin/sh\n"):
        result = clean(cluster, "slurm", newer)
    workloads.assert_gone(cluster, result)


@pytest.mark.slow
def test_cleanup_spares_every_workload_of_another_user_and_of_a_newer_job(cluster, scheduler):
    workloads.start(cluster, scheduler, MUST_END, user="bob")
    job = workloads.start(cluster, scheduler, MUST_END)
    old = alive(cluster)
    workloads.start(cluster, scheduler, MUST_END)
    newer, bobs = alive(cluster) - old, alive(cluster, "bob")
    result = clean(cluster, scheduler, job)
    workloads.assert_gone(cluster, result, but=newer)
    assert (newer - alive(cluster), bobs - alive(cluster, "bob")) == (set(), set())


def test_cleanup_just_after_a_plain_qdel_waits_for_the_accounts(cluster):
    job = workloads.start(cluster, "gridengine", ["ssh", "ssh-nohup", "pdsh", "dask"])
    cluster.delete("gridengine", job)
    assert alive(cluster)
    result = clean(cluster, "gridengine", job)
    workloads.assert_gone(cluster, result)
    assert any(f"while job {job} held it" in row["chain"] for row in result["processes"])


def test_with_an_older_job_alive_the_rest_is_named_and_a_sweep_ends_it_once_both_are_over(cluster):
    older = workloads.start(cluster, "slurm", [])
    wait_until(lambda: cluster.processes("alice", "^sleep"), "the older job")
    job = workloads.start(cluster, "slurm", ["ssh", "ssh-nohup", "env-i"])
    result = clean(cluster, "slurm", job)
    spared = [row for row in result["processes"] if row["verdict"] == "spared"]
    assert [row["why"] for row in spared] == [f"also claimed by slurm job {older}"] * 2
    assert not sweep(cluster, "slurm")["changed"]
    cluster.delete("slurm", older)
    workloads.assert_gone(cluster, sweep(cluster, "slurm"))


def test_what_a_person_started_during_the_job_is_spared(cluster):
    job = workloads.start(cluster, "slurm", ["setsid"])
    own = alive(cluster)
    login(cluster, "node2", f"setsid -f bash -c 'exec -a detached sleep 600' {QUIET}; exit")
    hop = f"ssh -n node2 \"nohup bash -c 'exec -a hopped sleep 600' {QUIET} &\""
    login(cluster, "node1", f"{hop}; ssh -n node2 'exec -a attached sleep 600'")
    cluster.spawn(["ssh", "node2", "systemd-run --user --wait bash -c 'exec -a service sleep 600'"], user="alice")
    cluster.spawn(["ssh", "node2", f"{exports('slurm', job)} exec -a stale sleep 600"], user="alice")
    persons = set().union(*(named(cluster, name) for name in ("detached", "hopped", "attached", "service", "stale")))
    result = clean(cluster, "slurm", job)
    assert alive(cluster) & (own | persons) == persons
    assert "No leftovers" not in result["summary"]
    assert not sweep(cluster, "slurm")["changed"]


def test_live_jobs_daemon_with_an_ended_jobs_variables_is_spared(cluster):
    ended = workloads.start(cluster, "slurm", [])
    wait_until(lambda: cluster.processes("alice", "^sleep"), "the job")
    cluster.delete("slurm", ended)
    time.sleep(3.1)  # schedulers count whole seconds
    daemon = f"{exports('slurm', ended)} setsid -f bash -c 'exec -a daemon sleep 600' {QUIET}"
    cluster.submit("slurm", f'{daemon}; ssh -n node2 "{daemon}"; sleep 600', nodes=2)
    daemons = wait_until(lambda: len(found := cluster.processes("alice", "^daemon")) == 2 and found, "the daemons")
    assert not sweep(cluster, "slurm")["changed"]
    assert places(daemons) <= results(clean(cluster, "slurm", ended), "spared")


def test_server_is_spared_for_as_long_as_a_live_job_is_connected_to_it(cluster):
    cluster.write("/srv/bin/peer", SERVER)
    servers = "setsid -f peer serve 7777; setsid -f peer serve /tmp/served; sleep 600"
    first = cluster.submit("slurm", servers, "-w", "node1")
    cluster.wait_for_output("slurm", first, times=2)
    clients = [
        cluster.submit("slurm", f"peer use {what}", "-w", host)
        for what, host in (("7777", "node2"), ("/tmp/served", "node1"))
    ]
    for client in clients:
        cluster.wait_for_output("slurm", client)
    serving = cluster.processes("alice", "peer serve")
    rows = clean(cluster, "slurm", first)["processes"]
    assert {(row["host"], row["pid"]) for row in rows if row["why"].startswith("in use")} == places(serving)
    assert not sweep(cluster, "slurm")["changed"]
    cluster.delete("slurm", *clients)
    workloads.assert_gone(cluster, sweep(cluster, "slurm"))
