"""The wheel and `pip install git+file://`, each alone in an environment."""

import importlib.metadata
import sys

import pytest

from tests.integration.cleaning import LEAK, left
from tests.integration.installing import TOOLS, assert_whole, environment, fresh, repository, run
from tests.lab.cluster import ROOT

LAB = {"nodes": 2, "schedulers": "slurm"}


def wheel(directory):
    run(sys.executable, "-m", "build", "--installer", "uv", "--wheel", "--outdir", directory, ROOT)
    (built,) = directory.glob("*.whl")
    return built


@pytest.mark.parametrize(
    ("source", "cleanup"),
    [(wheel, "ansible-playbook jobwarden.hpc.cleanup_job -e job={}"), (repository, "jobwarden cleanup {}")],
    ids=["wheel", "git"],
)
def test_pip_installs_a_whole_collection_that_cleans_up(cluster, source, cleanup, tmp_path):
    # The declared dependencies and no others. uv only spares pip the time that it takes to unpack them.
    path = environment(fresh(f"pip-{source.__name__}"), sys.executable, "-r", ROOT / "pyproject.toml")
    run(TOOLS / "pip", "--python", path, "install", "--no-compile", source(tmp_path))

    job = cluster.start_mpi("slurm", LEAK, nodes=2)
    cluster.run(cleanup.format(job).split(), env={"PATH": f"{path}/bin:/usr/bin:/bin"})
    assert left(cluster) == set()

    (installed,) = path.glob("lib/*/site-packages/ansible_collections/jobwarden/hpc")
    assert_whole(installed)
    (package,) = importlib.metadata.distributions(name="jobwarden", path=[str(installed.parents[2])])
    for command in package.entry_points.names:
        assert "usage" in cluster.run([path / "bin" / command, "--help"]).stdout.lower()
