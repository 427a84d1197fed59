import pytest

from tests.lab.cluster import ROOT, Cluster


@pytest.mark.parametrize("role", ["tools", "logs", "sweep_timer", "epilog"])
def test_role_passes_its_molecule_scenario_over_ssh(role):
    with Cluster(1, schedulers="slurm" if role in ("sweep_timer", "epilog") else "") as cluster:
        cluster.run(["env", "-C", ROOT, "molecule", "test", "--scenario-name", role], timeout=900)
        assert "Accepted publickey for root" in cluster.file("/var/log/sshd.log", "node1").read_text()
