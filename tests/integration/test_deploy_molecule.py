import pytest

from tests.lab.cluster import ROOT

LAB = {"nodes": 1, "schedulers": "slurm"}
SLOW = pytest.mark.slow


# Each scenario removes its role again. The last two leave the tools, which the first expects to install.
@pytest.mark.parametrize(
    "role", ["tools", "logs", *(pytest.param(role, marks=SLOW) for role in ("sweep_timer", "epilog"))]
)
def test_role_passes_its_molecule_scenario_over_ssh(lab, role):
    lab.run(["env", "-C", ROOT, "molecule", "test", "--scenario-name", role], timeout=900)
    assert "Accepted publickey for root" in lab.file("/var/log/sshd.log", "node1").read_text()
