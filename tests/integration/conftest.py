"""Real clusters. Nothing in these tests signals a process outside one.

A test runs on the classic cluster unless its file's LAB names a release, or it has the mark `on`. With
`on("current", "classic")`, `make test` runs it on the first and `make test-all` on both. The mark nearest to a test
counts: a parameter's, then the function's, then the file's. Grid Engine is the same release on both, so a test that has
it as its `scheduler` prefers the classic cluster. That keeps Open MPI 4, and nodes without systemd, in `make test`.
"""

import os

import pytest

from tests.lab.cluster import RELEASES, SCHEDULERS, Cluster


def pytest_generate_tests(metafunc):
    if "release" in metafunc.fixturenames and metafunc.definition.get_closest_marker("on"):
        # Every test gets the same list, so that pytest groups them and a file starts each cluster once.
        metafunc.parametrize("release", RELEASES, indirect=True, scope="module")


@pytest.hookimpl(tryfirst=True)  # before -m is applied
def pytest_collection_modifyitems(items):
    for item in list(items):
        if not item.get_closest_marker("on") or "release" not in item.fixturenames:
            continue
        marks = [mark for mark in item.callspec.marks if mark.name == "on"] or list(item.iter_markers("on"))
        release, wanted = item.callspec.params["release"], marks[0].args
        if item.callspec.params.get("scheduler") == "gridengine":
            wanted = sorted(wanted, key=lambda name: name != "classic")
        if release not in wanted:
            items.remove(item)
        elif release != wanted[0]:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def needs_root():
    if os.geteuid() != 0:
        pytest.skip("the cluster tests need root")


@pytest.fixture(scope="module")
def release(request):
    return getattr(request, "param", "classic")


@pytest.fixture(scope="module")
def lab(request, needs_root, release):
    """One cluster for each test file and release. The file may set LAB to the arguments of Cluster."""
    with Cluster(**{"release": release, **getattr(request.module, "LAB", {})}) as cluster:
        yield cluster


@pytest.fixture
def cluster(lab):
    """The file's cluster, with no jobs and none of the users' processes."""
    yield lab
    lab.reset()


@pytest.fixture(params=SCHEDULERS)
def scheduler(request):
    return request.param
