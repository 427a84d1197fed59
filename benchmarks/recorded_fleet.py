"""A dry sweep of 5,000 hosts that answer from recordings. Prints its seconds and its peak megabytes.

Jobs have 20 hosts of 128 Open MPI ranks, started over ssh, so every rank has to be traced across hosts. One job in
25 is gone and has lost its first host's processes. The time includes reading each reply's JSON.
"""

import json
import resource
import time

from ansible_collections.jobwarden.hpc.plugins.module_utils.decide import codec
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.runs import Run
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.snapshot import Site
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.fleet import Fleet
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.head import Head
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.resolver import Node
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.transports.base import Transport
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.brakes import Brakes
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.sweep import workflow
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.sweep.options import SweepOptions
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.base import Job, State
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.slurm import Slurm

from tests.unit.tables import ALICE, Host

HOSTS, HOSTS_PER_JOB, RANKS, GONE_EVERY = 5000, 20, 128, 25


def address(number):
    return f"10.1.{number // 250}.{number % 250 + 1}"


def record(number):
    job, place = divmod(number, HOSTS_PER_JOB)
    first = number - place
    uri = f"{job}.0;tcp://{address(first)}:5000"
    host = Host(f"node{number}")
    env = {"OMPI_MCA_orte_hnp_uri": uri}
    if place:
        connection = {"SSH_CONNECTION": f"{address(first)} {40000 + place} {address(number)} 22"}
        parent, env = host.add(f"orted -mca orte_hnp_uri {uri}", env=connection), {**env, **connection}
    elif job % GONE_EVERY:
        parent = host.add("mpirun", host.job(Run("slurm", str(job))))
        for other in range(1, HOSTS_PER_JOB):
            connection = f"{address(first)} {40000 + other} {address(first + other)} 22"
            host.add(f"ssh node{first + other} orted -mca orte_hnp_uri {uri}", parent, connection=connection)
    for _ in range(RANKS if place or job % GONE_EVERY else 0):
        host.add("/apps/solver/bin/solver --input /scratch/case/input.nml", parent, env=env)
    return json.dumps(host.snapshot()._replace(site=Site([address(number)], {}, [])).encode())


class Recordings(Transport):
    def __init__(self):
        self.replies = {f"node{number}": record(number) for number in range(HOSTS)}

    def call(self, host, request, deadline):
        if request["operation"] == "survey":
            return json.loads(self.replies[host])
        return [] if request["operation"] == "recall" else codec.encode([])


class HeadWithoutNames(Head):
    """The recorded addresses are made up, so no name server is asked about them."""

    def call(self, operation, **arguments):
        if operation == "host_names":
            return {each: [] for each in arguments["addresses"]}
        return super().call(operation, **arguments)


class Recorded(Slurm):
    node_commands = ()

    def cluster_names(self):
        return ["ours"]

    def sees_every_job(self):
        return True

    def nodes(self):
        return [Node(f"node{number}") for number in range(HOSTS)]

    def jobs(self, selectors=None, owner=None):
        hosts = self.hosts()
        return [
            Job(str(job), str(job), Run("slurm", str(job)), "x", "alice", State.RUNNING, "R", uid=ALICE, hosts=its)
            for job in range(HOSTS // HOSTS_PER_JOB)
            for its in [hosts[job * HOSTS_PER_JOB : (job + 1) * HOSTS_PER_JOB]]
            if job % GONE_EVERY and selectors is None
        ]


def main():
    fleet = Fleet(Recordings())
    start = time.perf_counter()
    result = workflow.sweep(SweepOptions(lambda host: Brakes(), dry_run=True), Recorded(HeadWithoutNames()), fleet)
    seconds = time.perf_counter() - start
    assert result["counts"]["orphans"] == HOSTS // HOSTS_PER_JOB // GONE_EVERY * (HOSTS_PER_JOB - 1) * (RANKS + 1)
    print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))


if __name__ == "__main__":
    main()
