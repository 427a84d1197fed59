"""Each workload in a job of its own, under each way of cleaning. With -s, it prints the table of docs/testing.md."""

import contextlib
import sys

import pytest

from tests.integration.cleaning import NOT_SSHD, clean, places
from tests.integration.sweeping import sweep
from tests.integration.workloads import ALL, MAY_STAY, NEED_SYSTEMD, WITH_A_TERMINAL, end_roots
from tests.lab.cluster import wait_until

LAB = {"nodes": 2, "proctrack": "linuxproc"}
USERS = ("alice", "bob", "carol")
pytestmark = [pytest.mark.slow, pytest.mark.on("current", "classic")]


def alive(cluster, user, name):
    found = cluster.processes(user, NOT_SSHD.replace("sshd: ", r"sshd(-session)?: \w+@"))
    return found | (cluster.processes("root", r"^\S*odd-setuid root") if name == "setuid-root" else set())


def three_at_a_time(cluster, scheduler, finish):
    """Run each workload and `finish` its job. Returns, by workload, its job, its owner, and what it has left."""
    found = {}
    for first in range(0, len(ALL), len(USERS)):
        names = dict(zip(USERS, ALL[first:]))
        before = {user: alive(cluster, user, name) for user, name in names.items()}
        jobs = {
            user: cluster.submit(scheduler, f"exec workloads.sh {name}", nodes=2, user=user)
            for user, name in names.items()
        }
        for user, job in jobs.items():
            cluster.wait_for_output(scheduler, job, user=user)
        finish(list(jobs.values()))
        found.update(
            {name: (jobs[user], user, alive(cluster, user, name) - before[user]) for user, name in names.items()}
        )
    return found


def survivors(cluster, runs):
    """By workload. Some die a moment after what they were attached to."""

    def still_alive():
        now = {user: alive(cluster, user, "setuid-root") for user in USERS}
        return {name: left & now[user] for name, (_, user, left) in runs.items() if left & now[user]}

    with contextlib.suppress(AssertionError):
        wait_until(lambda: not still_alive(), "the rest to end", 3)
    return still_alive()


@contextlib.contextmanager
def epilog(cluster, scheduler):
    script = cluster.write(
        "/srv/bin/epilog", f"#!/bin/sh\n{sys.prefix}/bin/jobwarden epilog --notice 2 >/dev/null\nexit 0\n"
    )
    if scheduler == "slurm":
        with cluster.slurm_setting(f"Epilog={script}"):
            yield
    else:
        cluster.run(f"qconf -mattr queue epilog {script} all.q")
        yield
        cluster.run("qconf -mattr queue epilog NONE all.q")


def has_accounts_of(cluster, scheduler, job):
    return scheduler == "slurm" or cluster.run(["qacct", "-j", job], check=False).returncode == 0


@pytest.mark.parametrize("way", ["cleanup", "later cleanup", "later sweep", "epilog and sweep"])
def test_all_that_can_be_tied_to_its_job_is_ended_and_the_rest_is_named(cluster, release, scheduler, way):
    """Each job follows another of its owner's, whose leftovers may still be there."""
    rows = []

    def finish(jobs):
        if way == "cleanup":
            for job in jobs:
                rows.extend(clean(cluster, scheduler, "--wait", job)["processes"])
        else:
            cluster.delete(scheduler, *jobs)

    with epilog(cluster, scheduler) if way == "epilog and sweep" else contextlib.nullcontext():
        runs = three_at_a_time(cluster, scheduler, finish)
    before = survivors(cluster, runs)
    if way != "cleanup":
        jobs = [job for job, _, _ in runs.values()]
        wait_until(lambda: has_accounts_of(cluster, scheduler, jobs[-1]), "the accounts")
        later = (
            clean(cluster, scheduler, *jobs)
            if way == "later cleanup"
            else sweep(cluster, scheduler, "--max-jobs", "99")
        )
        rows = later["processes"]
    stayed = survivors(cluster, runs)
    end_roots(cluster)
    print(f"\n| {release} | {scheduler} | {way} | {len(before)} before | {len(stayed)}: {', '.join(stayed)} |")

    may_stay = {
        *MAY_STAY,
        *(WITH_A_TERMINAL if way != "cleanup" else ()),
        *(NEED_SYSTEMD if release == "classic" else ()),
    }
    assert {name: left for name, left in stayed.items() if name not in may_stay} == {}
    named = {(row["host"], row["pid"]) for row in rows}
    assert {name: left for name, left in stayed.items() if not places(left) <= named} == {}
