"""Tests that need the kernel of tests/lab/guest.sh. Run them with `make test-guest`."""

import pytest

from tests.lab.cluster import Cluster


@pytest.fixture(scope="session")
def lab():
    with Cluster(2, release="current", schedulers="slurm nfs") as cluster:
        assert "cgroup/v2" in cluster.file("/etc/slurm/cgroup.conf").read_text()
        yield cluster


@pytest.fixture
def cluster(lab):
    yield lab
    lab.reset()
