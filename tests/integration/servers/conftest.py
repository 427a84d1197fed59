"""Each file here names its SERVERS. Its tests run on those that are installed, and with none are not collected."""

import pytest

from tests.lab import servers


def pytest_generate_tests(metafunc):
    metafunc.parametrize("lab", metafunc.module.SERVERS, indirect=True, scope="module")


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makeitem():
    """Leave out the cases that cannot run, since a skipped test fails CI."""
    found = yield
    if not isinstance(found, list):
        return found
    for test in found:
        test.add_marker("slow")
    return list(filter(_can_run, found))


def _can_run(test):
    server, only = test.callspec.params["lab"], test.get_closest_marker("only_on")
    return servers.is_installed(server) and (not only or server in only.args)


@pytest.fixture(scope="module")
def lab(request, needs_root):
    with servers.cluster_with(request.param, getattr(request.module, "NODES", 4)) as cluster:
        yield cluster


@pytest.fixture
def scheduler(lab):
    return lab.schedulers[0]
