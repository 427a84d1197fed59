"""What the tests of sweeps share."""

from tests.integration.cleaning import MPI_DAEMON, MPI_LAUNCHER, left, ranks
from tests.lab.cluster import wait_until


def sweep(cluster, scheduler, *arguments, **options):
    return cluster.jobwarden(
        "sweep", "--scheduler", scheduler, "--min-age", "0", "--grace", "0.5", *arguments, **options
    )


def launch_by_hand(cluster, mpi="openmpi", source="node1", hosts="node2,node3", user="alice"):
    """Start a launch outside any scheduler, detached from any session, and return its launcher and its ranks."""
    before = left(cluster, user, ["head", *cluster.nodes])
    placement = f"--bind-to none --host {hosts}" if mpi == "openmpi" else f"-launcher ssh -hosts {hosts}"
    command = f"setsid -f mpirun.{mpi} {placement} /srv/bin/rank.{mpi} nompi &>/dev/null </dev/null"
    cluster.run(command, source, user)
    its = wait_until(lambda: len(found := ranks(cluster, user) - before) == hosts.count(",") + 1 and found, "the ranks")
    (launcher,) = cluster.processes(user, MPI_LAUNCHER, [source]) - before
    return launcher, its


def orphan_a_launch(cluster, mpi="openmpi", source="node1", hosts="node2,node3", user="alice"):
    """A launch whose daemons hang and whose launcher is killed. Returns its ranks."""
    before = left(cluster, user, ["head", *cluster.nodes])
    launcher, its = launch_by_hand(cluster, mpi, source, hosts, user)
    cluster.signal(cluster.processes(user, MPI_DAEMON) - before, 19)
    cluster.signal({launcher, *cluster.processes(user, r"^\S*ssh ", [source]) - before}, 9)
    wait_until(
        lambda: not cluster.processes(user, rf"{MPI_LAUNCHER}|^\S*ssh ", [source]) - before, "the launcher to die"
    )
    return its
