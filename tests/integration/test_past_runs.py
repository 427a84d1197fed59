"""Grid Engine's accounts. Those of Slurm are in test_mirror_accounting.py, which has its database."""

import time

from tests.integration.accounting import past_runs
from tests.lab.cluster import wait_until

LAB = {"nodes": 2}


def test_grid_engines_accounts_name_a_tight_jobs_hosts_and_a_loose_jobs_master(cluster):
    began = int(time.time())
    visit = 'for host in $(cut -d" " -f1 $PE_HOSTFILE); do qrsh -inherit $host true; done'
    tight = cluster.submit("gridengine", visit, nodes=2, pe="tight")
    loose = cluster.submit("gridengine", "true", nodes=2)
    alone = cluster.submit("gridengine", "true")
    wait_until(lambda: not cluster.queue("gridengine"), "the jobs to end")
    # The tight job's two tasks have records of their own, and those may be written 15 s before the job's.
    accounts = cluster.file("/var/lib/gridengine/default/common/accounting")
    wait_until(lambda: accounts.exists() and accounts.read_text().count("\nall.q:") == 5, "the accounts")
    runs = past_runs(cluster, "gridengine", at_least=3)
    found = {run["id"]: (len(run["hosts"]), run["has_unnamed_hosts"]) for run in runs}
    assert found == {tight: (2, True), loose: (1, True), alone: (1, False)}
    assert all(began <= run["started"] <= run["ended"] <= time.time() for run in runs)
    assert [run["id"] for run in past_runs(cluster, "gridengine", loose, "999")] == [loose]
