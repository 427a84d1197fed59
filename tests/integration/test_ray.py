"""Ray, as people start it in a job: a head on the first node, and a worker over ssh. They rewrite their titles."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.integration import workloads
from tests.integration.cleaning import clean
from tests.integration.sweeping import sweep

pytestmark = pytest.mark.slow
LAB = {"release": "current", "nodes": 2, "schedulers": "slurm", "proctrack": "linuxproc"}
VENV = Path(sys.prefix, "ray")  # below the tests' own, which every cluster shows
SMALL = "--num-cpus 1 --object-store-memory 80000000 --disable-usage-stats"
SCRIPT = f"""
{VENV}/bin/ray get-auth-token --generate >/dev/null
{VENV}/bin/ray start --head --include-dashboard false --node-ip-address 10.77.0.11 {SMALL}
worker="{VENV}/bin/ray start --address node1:6379 --node-ip-address 10.77.0.12 {SMALL}"
ssh -n node2 "$worker >/dev/null 2>&1" && echo ready
sleep 3000
"""


@pytest.fixture(scope="module", autouse=True)
def ray():
    if not (VENV / "bin/ray").exists():
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
        subprocess.run([VENV / "bin/pip", "install", "--quiet", "ray"], check=True)


@pytest.mark.parametrize("way", ["cleanup", "sweep"])
def test_ray_is_ended_on_both_nodes(cluster, way):
    job = cluster.submit("slurm", SCRIPT, "-w", "node[1-2]", nodes=2)
    cluster.wait_for_output("slurm", job, "\nready")
    if way == "sweep":
        cluster.delete("slurm", job)
    assert {process.host for process in cluster.processes("alice", "raylet/raylet")} == {"node1", "node2"}
    workloads.assert_gone(cluster, clean(cluster, "slurm", job) if way == "cleanup" else sweep(cluster, "slurm"))
