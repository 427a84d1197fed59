"""The epilog role on the real OpenPBS and Torque."""

import pytest

from tests.integration.cleaning import left, plant
from tests.integration.deploying import apply, logged, refusal
from tests.lab.cluster import wait_until

SERVERS = ("openpbs", "torque")
NODES = 2
# On each of its nodes, the job leaves a process in a session of its own. It shows no trace of its ssh: an epilog does
# not know the job's other hosts, and spares what came from one with nothing but the job's variables.
LEAKY = """variables=$(env | grep -E '^PBS_(JOBID|ENVIRONMENT|VERSION)=' | xargs)
variables="-u SSH_CONNECTION -u SSH_CLIENT $variables"
for node in $(uniq $PBS_NODEFILE); do ssh -n $node "env $variables setsid -f sleep {} &>/dev/null"; done
echo ready; until [ -e ~/end.${{PBS_JOBID%%.*}} ]; do sleep 0.1; done"""
OWN = "#!/bin/sh\ntouch /srv/own.ran\n"


def start(cluster, scheduler, mark):
    job = cluster.submit(scheduler, LEAKY.format(mark), nodes=2)
    cluster.wait_for_output(scheduler, job)
    return job, wait_until(lambda: len(found := cluster.processes("alice", f"^sleep {mark}")) == 2 and found, "leaks")


def finish(cluster, scheduler, job):
    cluster.write(f"/home/alice/end.{job}", "")
    wait_until(lambda: job not in cluster.queue(scheduler), "the job to end")


def settings(scheduler):
    return {"scheduler": scheduler, "jobwarden_enforce": True, "epilog_configure": True}


def wait_for_hook(cluster, scheduler, present):
    """OpenPBS sends a hook to the nodes in its own time."""
    for host in cluster.nodes if scheduler == "pbs" else ():
        path = cluster.file("/var/spool/pbs/mom_priv/hooks/jobwarden.PY", host)
        wait_until(lambda path=path: path.exists() == present, f"the hook on {host}", 180)


def test_epilog_ends_a_runs_leftovers_on_every_node_until_it_is_removed(cluster, scheduler):
    apply(cluster, "tools", "logs", "epilog", **settings(scheduler))
    assert "changed=1" not in apply(cluster, "epilog", **settings(scheduler)).stdout
    wait_for_hook(cluster, scheduler, present=True)
    bystander = plant(cluster, "editor")
    (job, leaked), (other, others) = (start(cluster, scheduler, mark) for mark in (601, 602))

    finish(cluster, scheduler, job)

    wait_until(lambda: not leaked & left(cluster), "the epilogs")
    assert {bystander, *others} <= left(cluster)
    wait_until(lambda: [row["result"] for row in logged(cluster, "epilog", "node2")] == ["ended"], "the log")

    cluster.run(["qrerun", other])
    cluster.wait_for_output(scheduler, other, times=2)
    assert not others & left(cluster)
    second_run = wait_until(lambda: len(found := cluster.processes("alice", "^sleep 602")) == 2 and found, "leaks")

    apply(cluster, "epilog", epilog_state="absent", **settings(scheduler))
    wait_for_hook(cluster, scheduler, present=False)
    finish(cluster, scheduler, other)
    assert second_run <= left(cluster)


@pytest.mark.only_on("torque")
def test_sites_own_epilogue_is_never_replaced(cluster, scheduler):
    path = "/var/spool/torque/mom_priv/epilogue"
    with cluster.temporary(path, OWN, host="node2", mode=0o500):
        assert "Add this line" in refusal(cluster, "tools", "epilog", **settings(scheduler))
        assert cluster.file(path, "node2").read_text() == OWN
        assert not cluster.file("/etc/jobwarden/epilog-torque.hooked").exists()
