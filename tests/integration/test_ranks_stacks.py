"""`ranks --stacks` on a real deadlock."""

import contextlib
import json
import signal
from pathlib import Path

import pytest

from tests.integration.submitting import MPI
from tests.lab.cluster import wait_until

LAB = {"nodes": 2, "schedulers": "slurm"}
# A debugger at its worst moment: it has stopped the rank, and does not hold it yet.
STUCK_DEBUGGER = "#!/bin/bash\nkill -STOP ${!#}\nexec sleep 601\n"


def deadlock(cluster, mpi):
    source = Path(__file__).with_name("deadlock.c")
    cluster.run([f"mpicc.{mpi}", "-g", "-o", "/srv/bin/deadlock", source])
    variables = " ".join(f"{name}={value}" for name, value in MPI.items())
    job = cluster.submit("slurm", f"{variables} nice -n 19 mpirun.{mpi} -n 3 deadlock", "-n3", nodes=2)
    cluster.wait_for_output("slurm", job, times=3)
    return job


def sleepers(cluster):
    job = cluster.submit("slurm", "srun --mpi=pmi2 sh -c 'echo ready; exec sleep 600'", nodes=2)
    cluster.wait_for_output("slurm", job, times=2)
    return job, sorted(
        wait_until(lambda: len(found := cluster.processes(matching="^sleep 600")) == 2 and found, "ranks")
    )


def states(cluster, ranks):
    return [cluster.file(f"/proc/{rank.pid}/stat", rank.host).read_text().split()[2] for rank in ranks]


@contextlib.contextmanager
def replaced(cluster, *programs, by="/dev/null"):
    """Hide programs on the nodes, or put another in their place."""

    def on_nodes(command):
        for node in cluster.nodes:
            for program in programs:
                cluster.run(f"{command} /usr/bin/{program}", node)

    on_nodes(f"mount --bind {by}")
    try:
        yield
    finally:
        on_nodes("umount --lazy")


@pytest.mark.parametrize(
    ("mpi", "tool"),
    [
        ("openmpi", "gdb"),
        ("mpich", "eu-stack"),
        pytest.param("openmpi", "eu-stack", marks=pytest.mark.slow),
        pytest.param("mpich", "gdb", marks=pytest.mark.slow),
    ],
)
def test_odd_rank_stands_out_and_no_script_of_the_users_is_run(cluster, mpi, tool):
    job = deadlock(cluster, mpi)
    for name in (".gdbinit", ".gdbearlyinit"):
        cluster.write(f"/home/alice/{name}", "shell touch /tmp/loaded\n", user="alice")

    with replaced(cluster, *(["eu-stack"] if tool == "gdb" else [])):
        text = cluster.run(["jobwarden", "ranks", job, "--stacks"]).stdout

    assert "\n0,2: MPI_Barrier <- main deadlock.c:12  (2 ranks on node[1-2])\n1: MPI_Recv <- main deadlock.c:11" in text
    assert not any(cluster.file("/tmp/loaded", node).exists() for node in cluster.nodes)
    assert set(states(cluster, cluster.processes(matching="^deadlock"))) <= {"R", "S"}


def test_stopped_rank_stays_stopped_and_without_a_debugger_there_is_the_wait_channel(cluster):
    job, ranks = sleepers(cluster)
    cluster.signal(ranks[:1], signal.SIGSTOP)

    cluster.playbook("list_ranks", job=job, stacks=True, report="/home/root/report.json")
    with replaced(cluster, "eu-stack", "gdb"):
        (bare,) = cluster.jobwarden("ranks", job, "--stacks", user="alice")["namespaces"]

    (traced,) = json.loads(cluster.file("/home/root/report.json").read_text())["namespaces"]
    assert [(group["ranks"], group["tools"]) for group in traced["stacks"]] == [([0, 1], ["eu-stack"])]
    assert states(cluster, ranks) == ["T", "S"]
    assert [group["tools"] for group in bare["stacks"]] == [["wchan"]] * 2
    assert bare["stacks"][0]["frames"] != bare["stacks"][1]["frames"]  # their names are the kernel's


def test_ranks_run_on_when_we_and_the_debugger_are_killed(cluster):
    job, ranks = sleepers(cluster)
    before = cluster.processes()
    with replaced(cluster, "eu-stack", by=cluster.write("/srv/stuck", STUCK_DEBUGGER)):
        cluster.spawn(["jobwarden", "ranks", job, "--stacks"], user="alice")
        wait_until(lambda: len(cluster.processes(matching="^sleep 601")) == 2, "the debuggers")
    wait_until(lambda: states(cluster, ranks) == ["T", "T"], "the ranks to stop")
    ours = cluster.processes() - before
    cluster.signal(ours, signal.SIGSTOP)  # so that none of them can react to another's end

    cluster.signal(ours, signal.SIGKILL)

    wait_until(lambda: states(cluster, ranks) == ["S", "S"], "the ranks to go on")


@pytest.mark.slow
def test_debugger_that_hangs_is_ended_at_its_deadline(cluster):
    job, ranks = sleepers(cluster)
    with replaced(cluster, "eu-stack", by=cluster.write("/srv/stuck", STUCK_DEBUGGER)):
        (launch,) = cluster.jobwarden("ranks", job, "--stacks", user="alice")["namespaces"]

    assert {group["problem"] for group in launch["stacks"]} == {"eu-stack did not finish"}
    wait_until(lambda: states(cluster, ranks) == ["S", "S"], "the ranks to go on")
    assert not cluster.processes(matching="^sleep 601")
