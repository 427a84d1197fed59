"""Real clusters. Nothing in these tests signals a process outside one."""

import os

import pytest

from tests.lab.cluster import SCHEDULERS, Cluster


@pytest.fixture(scope="session", autouse=True)
def needs_root():
    if os.geteuid() != 0:
        pytest.skip("the cluster tests need root")


@pytest.fixture(scope="module")
def lab(request, needs_root):
    """One cluster for each test file, which may set LAB to the arguments of Cluster."""
    with Cluster(**getattr(request.module, "LAB", {})) as cluster:
        yield cluster


@pytest.fixture
def cluster(lab):
    """The file's cluster, with no jobs and none of the users' processes."""
    yield lab
    lab.reset()


@pytest.fixture(params=SCHEDULERS)
def scheduler(request):
    return request.param
