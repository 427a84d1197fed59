"""What the tests of submission share."""

import json
import os
from pathlib import Path
from typing import NamedTuple

# The nodes share a few cores and one kernel.
MPI = {
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_osc": "^ucx",
    "UCX_TLS": "tcp,self",
    "FI_PROVIDER": "tcp",
    "I_MPI_WAIT_MODE": "1",
}
ARGUMENTS = ["a b", "it's", '"q"', "$HOME;*", "two\nlines", "-n", "é"]
# These make the launcher start each rank through a shell.
INTERCEPTED = ["", ":", "--mca"]
SOURCE = Path(__file__).with_name("placement.c")


class Rank(NamedTuple):
    rank: int
    size: int
    host: str
    cpus: set
    note: str
    ugs_np: str
    from_shell: str
    arguments: list


def prepare(lab):
    """Install placement.c, and give Grid Engine parallel environments with one and two slots on each host."""
    lab.run(["mpicc.openmpi", "-o", "/srv/bin/placement", SOURCE])
    lab.run(
        "qconf -sp tight | sed -E 's/^(pe_name).*/\\1 pairs/; s/^(allocation_rule).*/\\1 2/' >pairs"
        " && qconf -Ap pairs && qconf -aattr queue pe_list pairs all.q"
        " && sed -i 's/pairs/singles/; s/^allocation_rule.*/allocation_rule 1/' pairs"
        " && qconf -Ap pairs && qconf -aattr queue pe_list singles all.q"
    )


def ranks(lab, output):
    text = lab.file(output).read_text()
    rows = [line.split()[1:] for line in text.splitlines() if line.startswith("rank ")]
    assert rows, text
    found = []
    for rank, size, host, cpus, *words in rows:
        note, ugs_np, from_shell, *arguments = (os.fsdecode(bytes.fromhex(word[1:])) for word in words)
        allowed = set(map(int, cpus.rstrip(",").split(",")))
        found.append(Rank(int(rank), int(size), host, allowed, note, ugs_np, from_shell, arguments))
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


def load_module(lab, mpi):
    """The variables that `module load` would set to choose openmpi or mpich, with its mpirun and `placement`."""
    directory = lab.state / "srv" / mpi
    if not directory.exists():
        directory.mkdir()
        lab.write(f"/srv/{mpi}/mpirun", f'#!/bin/sh\nexec /usr/bin/mpirun.{mpi} "$@"\n')
        lab.run([f"mpicc.{mpi}", "-o", f"/srv/{mpi}/placement", SOURCE])
    return {**MPI, "PATH": f"/srv/{mpi}:{lab.path}"}


def assert_job_gets_what_it_asked_for(lab, scheduler, module, *options, processes=2, per_node=1):
    """Ask the ranks themselves. `module` is from load_module; `per_node` None leaves two nodes to the scheduler."""
    placement = [f"--per-node={per_node}"] if per_node else []
    request = [f"-n{processes}", *placement, "-eNOTE=a b;c", *options, "--", "placement"]
    env = {**module, "FROM_SHELL": "x=1 y"}
    job = lab.jobwarden("submit", "--scheduler", scheduler, *request, user="alice", env=env)
    wait = ["jobwarden", "jobs", "--scheduler", scheduler, "--wait", "--wait-timeout=90", job["job"]]
    ended = lab.run(wait, user="alice", check=False)
    assert ended.returncode == 0, ended.stdout + lab.file(job["output"]).read_text()

    found = ranks(lab, job["output"])
    assert [(rank.rank, rank.size) for rank in found] == [(number, processes) for number in range(processes)]
    hosts = [rank.host for rank in found]
    most = per_node or processes // 2
    assert set(hosts) <= set(lab.nodes)
    assert (len(set(hosts)), max(map(hosts.count, hosts))) == (-(-processes // most), most)
    assert {(rank.note, rank.from_shell) for rank in found} == {("a b;c", "x=1 y")}
    return job, found


def assert_ranks_are_not_pinned(found):
    """The lab's schedulers give a job no CPUs of its own, so two jobs that each pinned a rank would share one."""
    assert [rank.cpus for rank in found] == [os.sched_getaffinity(0)] * len(found)


def assert_job_inside_a_job_is_its_own(lab, scheduler, module, *outer_options, inner_scheduler=None):
    """A rank of a job with one process submits one with two, on two nodes."""
    inner_scheduler = inner_scheduler or scheduler
    submit = f"jobwarden submit --json --scheduler {inner_scheduler} -n2 --per-node=1 -- placement >inner.json"
    request = ["--wait", "--wait-timeout=90", *outer_options, "--", "sh", "-c", submit]
    lab.jobwarden("submit", "--scheduler", scheduler, *request, user="alice", env=module)
    inner = json.loads(lab.file("/home/alice/inner.json").read_text())
    finish(lab, inner_scheduler, inner["job"])

    found = ranks(lab, inner["output"])
    assert [(rank.rank, rank.size) for rank in found] == [(0, 2), (1, 2)]
    assert len({rank.host for rank in found}) == 2
    assert_ranks_are_not_pinned(found)
    assert "withheld" not in " ".join(inner["notes"])  # the outer job's variables are not worth a word
