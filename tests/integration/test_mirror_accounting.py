"""Limits in Slurm's database split categories."""

from tests.integration.watching import Watch, groups, held, sets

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
