"""Nodes that are offline or dead, on the real OpenPBS and Torque.

Each test has a node of its own, since Torque keeps one down for minutes after three failures to reach it.
"""

import contextlib
import re
import signal
import time

import pytest

from tests.integration.cleaning import clean, job_variables, left, plant, serial
from tests.lab.cluster import wait_until

SERVERS = ("openpbs", "torque")


def take_offline(cluster, scheduler, host):
    cluster.run(["pbsnodes", "-o", "-C" if scheduler == "pbs" else "-N", "fan noise", host])


def state(cluster, host):
    return re.search(r"(?m)^ +state = (.*)", cluster.run(["pbsnodes", host]).stdout)[1]


def kill_mom(cluster, host):
    cluster.run("mom=$(pgrep -ox pbs_mom); kill -9 $mom; while [ -e /proc/$mom ]; do sleep 0.1; done", host)


def resume(cluster, host, status=0):
    return cluster.jobwarden("node", host, "--resume", status=status)


def test_offline_node_is_resumed_only_once_it_is_clean_and_then_takes_jobs(cluster, scheduler):
    job = serial(cluster, scheduler)
    orphan = plant(cluster, "orphan", user="bob", env=job_variables(scheduler, "7001"))
    take_offline(cluster, scheduler, "node1")

    result = resume(cluster, "node1", status=1)
    assert (result["verdict"], result["reason"], result["changed"]) == ("not clean", "fan noise", False)
    assert {(row["under"], row["job"]) for row in result["processes"]} == {
        ("job", f"{job}.head"),
        ("ended job", "7001"),
    }
    assert state(cluster, "node1") == "offline"

    cluster.signal({orphan}, signal.SIGKILL)
    wait_until(lambda: orphan not in left(cluster, "bob"), "the orphan to end")
    result = resume(cluster, "node1")
    assert (result["verdict"], result["resumed"], result["state"], result["reason"]) == ("clean", True, "up", None)
    assert state(cluster, "node1") == "free"
    assert not resume(cluster, "node1")["changed"]
    serial(cluster, scheduler)


def test_node_whose_mom_is_dead_is_not_said_to_be_back_in_service(cluster, scheduler):
    kill_mom(cluster, "node2")
    if scheduler == "torque":  # It would take minutes to notice, and its -r marks a node down.
        cluster.run(["pbsnodes", "-r", "node2"])
    take_offline(cluster, scheduler, "node2")
    wait_until(lambda: "down" in state(cluster, "node2"), "the server to notice")

    result = resume(cluster, "node2", status=1)

    assert (result["verdict"], result["resumed"]) == ("clean", False)
    assert "down" in state(cluster, "node2")


@pytest.mark.only_on("torque")
@pytest.mark.parametrize(("fault", "host"), [("dead MOM", "node3"), ("cut off", "node4")])
def test_wait_is_not_spent_on_a_job_that_torque_keeps_for_its_dead_first_node(cluster, scheduler, fault, host):
    job = cluster.submit(scheduler, "sleep 600 & echo ready; wait", "-l", f"nodes={host}+node1")
    cluster.wait_for_output(scheduler, job)
    before = left(cluster)
    if fault == "dead MOM":
        kill_mom(cluster, host)

    with cluster.cut_off(host) if fault == "cut off" else contextlib.nullcontext():
        started = time.monotonic()
        result = clean(cluster, scheduler, job, "--wait", "--wait-timeout=120", status=1)
        seconds = time.monotonic() - started

    assert seconds < 90
    assert [(row["deleted"], row["listed_as"]) for row in result["jobs"]] == [(False, "R")]
    assert f"Job {job} was not deleted" in result["msg"]
    assert (left(cluster), cluster.queue(scheduler)) == (before, {job: "R"})
