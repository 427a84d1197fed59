"""The cleanup playbook as sites run it: Ansible's default settings, an inventory, and sudo as under AWX."""

import shutil
from pathlib import Path

from tests.integration.cleaning import LEAK, left, serial
from tests.lab.cluster import Cluster, wait_until

from . import floor
from .timing import Figure, duration, faster, medians

AS_AWX = ("-u", "carol", "-b")
CLOSE_CONNECTIONS = "for socket in /home/root/.ansible/cp/*; do ssh -S $socket -O exit any; done"


def run(options):
    for nodes, target in ((4, 7), (16, 10)):
        yield from cleanups(nodes, target, options.cdel)
    yield from overheads()


def inventory(cluster, nodes):
    return "-i", cluster.write(f"/tmp/hosts{nodes}.ini", f"[compute]\nnode[1:{nodes}]\n", mode=0o644)


def cleanups(nodes, target, cdel):
    with Cluster(nodes, schedulers="gridengine", shepherd="upstream") as cluster:
        jobs = []

        def start_job():
            assert not (rest := left(cluster)), f"the last contender left {rest}"
            cluster.run(CLOSE_CONNECTIONS, check=False)
            jobs.append(cluster.start_mpi("gridengine", LEAK, nodes=nodes))
            wait_until(lambda: cluster.queue("gridengine") == {jobs[-1]: "r"}, "the last job to leave the queue")

        def playbook(*more):
            return lambda: cluster.playbook("cleanup_job", *inventory(cluster, nodes), *more, job=jobs[-1])

        contenders = {
            "as root": playbook(),
            "with -b": playbook(*AS_AWX),
            "the bare program": lambda: floor.bare_cleanup(cluster, jobs[-1]),
            "the bare program with sudo": lambda: floor.bare_cleanup(cluster, jobs[-1], with_sudo=True),
        }
        if cdel:
            shutil.copy(cdel, cluster.state / "srv/bin/original-cdel")
            shutil.copy(Path(cdel).with_name("pidtree"), cluster.state / "srv/bin")
            contenders["cdel"] = lambda: cluster.run(["original-cdel", jobs[-1]])
        times = medians(contenders, rounds=5, before=start_job)
        times.update(medians({"the bare playbook": floor.bare_playbook(cluster, nodes)}))
    for what in ("the bare program", "the bare program with sudo", "the bare playbook"):
        yield Figure(f"Floor on {nodes} nodes: {what}", duration(times[what]))
    for how in ("as root", "with -b"):
        case = f"Cleanup of a {nodes}-node job, playbook with an inventory, {how}"
        if cdel:
            yield faster(case, times[how], "cdel", times["cdel"], target)
        else:
            yield Figure(case, duration(times[how]), "cdel: give CDEL=PATH")


def overheads(sizes=(1, 1000, 10_000)):
    """Beside a playbook that does nothing with the same inventory."""
    with Cluster(1, schedulers="slurm") as cluster:
        job = serial(cluster, "slurm")
        nothing = floor.write_empty_playbook(cluster)
        for size in sizes:
            hosts = inventory(cluster, size)
            times = medians(
                {
                    name: lambda name=name, hosts=hosts: cluster.playbook(name, *hosts, "--check", job=job)
                    for name in ("cleanup_job", nothing)
                },
                rounds=3,
            )
            case = f"Dry run of a cleanup, inventory of {size:,}"
            yield faster(case, times["cleanup_job"], "an empty playbook", times[nothing])
