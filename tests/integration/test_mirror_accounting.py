"""What needs Slurm's database: limits that split categories, and past runs."""

from tests.integration.accounting import past_runs
from tests.integration.watching import Watch, groups, held, requeue, sets
from tests.lab.cluster import wait_until

LAB = {"nodes": 1, "schedulers": "slurm accounting"}


def test_limits_on_accounts_users_and_a_qos_split_categories(cluster):
    alice, bob, carol = (held(cluster, "slurm", user=user) for user in ("alice", "bob", "carol"))
    watch = Watch(cluster, "slurm")
    assert groups(cluster, "slurm") == sets((alice, bob, carol))
    cluster.run("sacctmgr -i modify account chemistry set grptres=cpu=4")
    assert groups(cluster, "slurm") == sets((alice, bob), (carol,))
    assert watch.until("project_modified", name="chemistry")["categories_rebuilt"]
    cluster.run("sacctmgr -i modify account chemistry set grptres=cpu=-1; sacctmgr -i modify user bob set maxjobs=2")
    assert groups(cluster, "slurm") == sets((alice, carol), (bob,))
    assert watch.until("quota_added", name="physics/bob")["settings"] == {"MaxJobs": "2"}
    cluster.run("sacctmgr -i modify qos normal set maxjobspu=5")
    assert groups(cluster, "slurm") == sets((alice,), (bob,), (carol,))


def test_accounts_give_each_run_of_a_requeued_job(cluster):
    job = cluster.submit("slurm", "echo ready; sleep 600")
    cluster.wait_for_output("slurm", job)
    requeue(cluster, "slurm", job)
    cluster.wait_for_output("slurm", job, times=2)
    first, second = wait_until(lambda: past_runs(cluster, "slurm", job, at_least=2), "both runs in the accounts")
    assert (first["uid"], first["hosts"], second["hosts"], second["ended"]) == (2001, ["node1"], ["node1"], None)
    assert first["started"] <= first["ended"] <= second["started"]
