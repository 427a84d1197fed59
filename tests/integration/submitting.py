"""What the tests of submission share."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

# The nodes share a few cores and one kernel.
MPI = {
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_osc": "^ucx",
}
ARGUMENTS = ["a b", "it's", '"q"', "$HOME;*", "two\nlines", "-n", "é"]
# These make the launcher start each rank through a shell.
INTERCEPTED = ["", ":", "--mca"]


class Rank(NamedTuple):
    rank: int
    size: int
    host: str
    note: str
    ugs_np: str
    arguments: list


def prepare(lab):
    """Install placement.c, and give Grid Engine a parallel environment with two slots on each host."""
    source = Path(__file__).with_name("placement.c")
    subprocess.run(["mpicc.openmpi", "-o", lab.state / "srv/bin/placement", source], check=True)
    lab.run(
        "qconf -sp tight | sed -E 's/^(pe_name).*/\\1 pairs/; s/^(allocation_rule).*/\\1 2/' >pairs"
        " && qconf -Ap pairs && qconf -aattr queue pe_list pairs all.q"
    )


def ranks(lab, output):
    text = lab.file(output).read_text()
    rows = [line.split()[1:] for line in text.splitlines() if line.startswith("rank ")]
    assert rows, text
    found = []
    for rank, size, host, *words in rows:
        note, ugs_np, *arguments = (os.fsdecode(bytes.fromhex(word[1:])) for word in words)
        found.append(Rank(int(rank), int(size), host, note, ugs_np, arguments))
    return sorted(found)


def assert_two_on_each_of_two_nodes(found, arguments):
    assert [(rank.rank, rank.size, rank.arguments) for rank in found] == [(n, 4, arguments) for n in range(4)]
    hosts = [rank.host for rank in found]
    assert [hosts.count(host) for host in hosts] == [2] * 4
    assert all(host.startswith("node") for host in hosts)


def finish(lab, scheduler, *jobs, status=0, user="alice"):
    return lab.jobwarden(
        "jobs", "--scheduler", scheduler, "--wait", "--wait-timeout=90", *jobs, status=status, user=user
    )
