"""What it costs to know where hosts are, and to look for Python on them."""

import subprocess
import time

from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.resolver import Resolver
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.transports import wire
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.slurm import whereabouts

from .timing import faster, medians, under

NODES = 10_000


def run(options):
    separator = whereabouts.COMMAND.argv[-1].rpartition(":")[2]
    rows = [(f"gpu{n}", f"node{n}", f"10.0.{n // 256}.{n % 256}", "idle", "none") for n in range(NODES)]
    text = "".join("".join(cell + separator for cell in row) + "\n" for row in rows) * 2
    start = time.process_time()
    resolver = Resolver(whereabouts.parse(text), lambda spelling: ())
    assert len({resolver.host(address).name for _, _, address, _, _ in rows}) == NODES
    yield under(f"Resolving {NODES:,} nodes in two partitions, CPU", time.process_time() - start, 0.5, "s")

    request = wire.program() + wire.encode({"operation": "users", "uids": [0]})

    def starting(python):
        return lambda: subprocess.run(
            ["sh", "-c", wire.command(python)], input=request, capture_output=True, check=True
        )

    times = medians({"searched": starting("auto"), "named": starting("/usr/bin/./python3")}, rounds=21)
    yield faster("Starting a handler with a search for Python", times["searched"], "a named one", times["named"], 0.85)
