"""What a plain `scancel` leaves on Slurm 24.11, as each of doctor's fixes is made. docs/testing.md has the table."""

import contextlib
import re

import pytest

from tests.lab.cluster import ROOT, Cluster, wait_until

pytestmark = pytest.mark.slow

USERS = ("alice", "bob", "carol")
WORKLOADS = re.findall(r"(?m)^    ([a-z-]+)\)", (ROOT / "tests/lab/workloads.sh").read_text())
RECIPES = [
    "mpich ssh setsid",
    "mpich ssh daemon",
    "mpich selfssh noterm",
    "mpich srun daemon",
    "mpich native daemon",
    "openmpi ssh daemon",
    "openmpi selfssh plain",
    "openmpi srun daemon",
    "openmpi native daemon",
    "lam ssh plain",
    "lam ssh noterm",
]
# Each script, and how often it says "ready".
CASES = {
    **{name: (f"exec /srv/bin/workloads.sh {name}", 1) for name in WORKLOADS},
    **{recipe: (f"exec /srv/bin/job.sh {recipe}", 2) for recipe in RECIPES},
    "login host": ("ssh -n head 'setsid -f sleep 3000 &>/dev/null'; echo ready; exec sleep 3000", 1),
}
NEVER = {"parallel"}  # its remote side watches the connection
OVER_SSH = {name for name in CASES if re.search(r"^ssh(?!-agent)| (self)?ssh |pdsh|paramiko|dask", name)}
# Each site's settings, and what leaks there.
SITES = {
    "linuxproc": ({"proctrack": "linuxproc"}, CASES.keys() - NEVER),
    "cgroup": ({}, {*OVER_SSH, "login host"}),
    "pam_slurm_adopt": ({"pam": "adopt"}, {"login host"}),
}


def survivors(cluster, user, case):
    setuid = cluster.processes("root", "^odd-setuid") if case == "setuid-root" else set()
    return cluster.processes(user, "^(?!sshd-session: )", ["head", *cluster.nodes]) | setuid


def leaking(cluster, cases):
    """Run a case as each user, side by side, and return those that outlive a plain delete."""
    running = dict(zip(USERS, cases))
    if "gpg-agent" in running.values():  # it would put its socket in an earlier login's directory, and go with that
        wait_until(lambda: not any(cluster.file("/run/user", "node1").glob("200?")), "logind to forget the users")
    jobs = {user: cluster.submit("slurm", CASES[case][0], nodes=2, user=user) for user, case in running.items()}
    for user, job in jobs.items():
        cluster.wait_for_output("slurm", job, times=CASES[running[user]][1], user=user)
    cluster.delete("slurm", *jobs.values())
    with contextlib.suppress(AssertionError):  # only the clock tells a leak from a slow exit
        wait_until(lambda: not any(survivors(cluster, *each) for each in running.items()), "them to end", 5)
    found = {case for user, case in running.items() if survivors(cluster, user, case)}
    cluster.reset()
    return found


@pytest.mark.parametrize("site", SITES)
def test_what_a_plain_delete_leaves(site):
    names, (settings, expected) = list(CASES), SITES[site]
    with Cluster(2, release="current", schedulers="slurm", **settings) as cluster:
        found = {case for at in range(0, len(names), len(USERS)) for case in leaking(cluster, names[at:])}
    assert found == expected
