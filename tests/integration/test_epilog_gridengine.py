import json

import pytest

from tests.integration.cleaning import LEAK, hosts_of, left, plant, ranks
from tests.integration.deploying import JOBWARDEN, apply, logged
from tests.lab.cluster import wait_until

LAB = {"nodes": 2, "schedulers": "gridengine"}
pytestmark = pytest.mark.on("classic", "current")
SITE = {"scheduler": "gridengine", "jobwarden_enforce": True, "epilog_configure": True}
OWN_EPILOG = '#!/bin/sh\necho "$*" >>"$HOME/ran"\nexit "${EPILOG_STATUS:-0}"\n'
SETTING = "NONE,[node2=/srv/bin/own for $job_id]"
DETACH = "setsid -f {} sleep 600; until pgrep -fx 'sleep 600' >/dev/null; do :; done"


@pytest.fixture(scope="module", autouse=True)
def hooked(lab):
    lab.write("/srv/bin/own", OWN_EPILOG)
    lab.run(["qconf", "-rattr", "queue", "epilog", SETTING, "all.q"])
    # As on most Grid Engines. Debian's kills by the job's extra group, which leaves little on the master.
    lab.run(
        "qconf -sconf | sed 's/^execd_params.*/execd_params ENABLE_ADDGRP_KILL=false/' >global; qconf -Mconf global"
    )
    apply(lab, "tools", "logs", "epilog", **SITE)
    for host in lab.nodes:
        wait_until(lambda host=host: lets_jobs_leak(lab, host), f"{host} to read the configuration")


def lets_jobs_leak(cluster, host):
    job = finish(cluster, "grep addgrp_kill $SGE_JOB_SPOOL_DIR/config", host=host)
    return "=0" in cluster.output("gridengine", job)


def setting(cluster):
    return cluster.run("SGE_SINGLE_LINE=1 qconf -sq all.q | sed -n 's/^epilog *//p'").stdout.strip()


def finish(cluster, script, *options, host="node1"):
    job = cluster.submit("gridengine", script, "-l", f"h={host}", *options)
    wait_until(lambda: job not in {name.partition(".")[0] for name in cluster.queue("gridengine")}, f"job {job} to end")
    return job


def queues_in_error(cluster):
    return cluster.run(["qselect", "-qs", "E"], check=False).stdout.split()


@pytest.mark.parametrize("wrapper", ["", "env -i"])
def test_leftover_is_ended_as_its_owner_whatever_the_jobs_environment(cluster, wrapper):
    bystander = plant(cluster, "editor")
    job = finish(cluster, DETACH.format(wrapper), "-v", "PYTHONHOME=/nowhere,PYTHONPATH=/nowhere,SHELLOPTS=errexit")
    assert (left(cluster), cluster.output("gridengine", job)) == ({bystander}, "")
    (row,) = [row for row in logged(cluster, "epilog") if row["job"] == job]
    assert (row["author"], row["command"], row["result"]) == ("alice", "sleep 600", "ended")


def test_array_task_ends_only_its_own_leftovers(cluster):
    wait = "[ $SGE_TASK_ID = 1 ] && until pgrep -fx 'sleep 602'; do sleep 0.1; done || sleep 700"
    job = cluster.submit("gridengine", f"setsid -f sleep 60$SGE_TASK_ID; {wait}", "-t", "1-2", "-l", "h=node1")
    wait_until(lambda: cluster.queue("gridengine") == {f"{job}.2": "r"}, "the first task to end")
    assert [process.command for process in cluster.processes(matching="^sleep 60")] == ["sleep 602"]


def test_ranks_end_on_the_master_and_those_elsewhere_are_left_to_sweeps(cluster):
    job = cluster.start_mpi("gridengine", LEAK, nodes=2)
    master, other = hosts_of(cluster, "gridengine", job)
    cluster.delete("gridengine", job)
    assert [rank.host for rank in ranks(cluster)] == [other]
    assert any("rank" in row["command"] for row in logged(cluster, "epilog", master) if row["job"] == job)


def test_job_that_calls_it_by_itself_loses_nothing(cluster):
    job = cluster.submit(
        "gridengine", f"{DETACH.format('')}; SGE_JOBEXIT_STAT=0 {JOBWARDEN} epilog; echo ready; sleep 9"
    )
    cluster.wait_for_output("gridengine", job)
    assert "shepherd or step daemon is alive" in cluster.output("gridengine", job)
    assert cluster.processes(matching="^sleep 600")


def test_broken_settings_end_nothing_and_put_no_queue_in_error(cluster):
    settings = cluster.file("/etc/jobwarden/settings.json", "node1")
    good = settings.read_text()
    settings.write_text("{")
    try:
        job = finish(cluster, DETACH.format(""))
    finally:
        settings.write_text(good)
    assert (len(left(cluster)), queues_in_error(cluster), cluster.output("gridengine", job)) == (1, [], "")


def test_sites_own_epilog_keeps_its_arguments_and_its_exit_status(cluster):
    job = cluster.submit("gridengine", "true", "-l", "h=node2", "-v", "EPILOG_STATUS=100")
    wait_until(lambda: cluster.queue("gridengine").get(job) == "Eqw", "status 100 to put the job in error")
    assert f"for {job}\n" in cluster.file("/home/alice/ran").read_text()


def test_status_sees_the_hook_and_pause_stops_the_owners_epilog(cluster):
    status = json.loads(cluster.run(["jobwarden", "status", "--json"]).stdout)
    assert (status["epilog_hooked"], [node["epilog"] for node in status["nodes"]]) == (True, ["ends", "ends"])
    cluster.run("umask 077; jobwarden pause")
    try:
        finish(cluster, DETACH.format(""))
    finally:
        cluster.run(["jobwarden", "pause", "--off"])
    assert len(left(cluster)) == 1


def test_removal_leaves_a_harmless_script_for_a_job_that_started_with_it(cluster):
    job = cluster.submit("gridengine", f"{DETACH.format('')}; echo ready; sleep 700", "-l", "h=node2")
    cluster.wait_for_output("gridengine", job)
    assert "Run again when the jobs" in apply(cluster, "epilog", state="absent", **SITE).stdout
    assert setting(cluster) == SETTING
    assert [cluster.file("/etc/jobwarden/epilog-gridengine", host).exists() for host in cluster.nodes] == [False, True]
    cluster.delete("gridengine", job)
    assert queues_in_error(cluster) == []
    assert f"for {job}\n" in cluster.file("/home/alice/ran").read_text()
    assert not any(row["job"] == job for row in logged(cluster, "epilog", "node2"))
