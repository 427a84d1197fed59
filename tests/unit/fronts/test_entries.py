import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import JobwardenError
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import head_operations
from ansible_collections.jobwarden.hpc.plugins.plugin_utils.entries import Entries


def entries(nodes, others):
    """Each is NAME or NAME=ADDRESS. An entry named vm has a port of its own."""
    addresses = {word.split("=")[0]: word.split("=")[-1] for word in f"{nodes} {others}".split()}
    return Entries(addresses, [word.split("=")[0] for word in nodes.split()], addresses.get, "vm".__eq__)


@pytest.mark.parametrize(
    ("nodes", "others", "reached_by", "all_that_mean_it"),
    [
        ("node3 node30", "", "node3", "node3"),
        ("node3", "db=node3", "node3", "node3 db"),
        ("c3=node3.a.org", "node3 db=NODE3", "c3", "node3 c3 db"),
        ("c3=node3", "node3.a.org", "c3", "node3.a.org c3"),
        ("node3=10.0.0.3", "db=10.0.0.3 10.0.0.3 10.0.0.30", "node3", "node3 db 10.0.0.3"),
        ("node3.a.org", "node3.ipmi.a.org bmc=node3.ipmi.a.org", "node3.a.org", "node3.a.org"),
        ("node1.a.org c3=node3", "node3.ipmi.a.org node3.a.org", "c3", "c3 node3.a.org"),
        ("node1", "db=node3", "db", "db"),
        ("node1", "vm=node3", "", "vm"),
        ("node3.a.org node3.b.org", "", "node3.a.org node3.b.org", "node3.a.org node3.b.org"),
    ],
)
def test_entries_of_node3(nodes, others, reached_by, all_that_mean_it):
    found = entries(nodes, others)
    assert found.to_reach("node3") == reached_by.split()
    assert set(found.that_mean(found.names_of(["node3"]))) == set(all_that_mean_it.split())


def test_slow_name_server_is_an_error_and_not_a_long_wait(monkeypatch):
    monkeypatch.setattr(head_operations, "_SECONDS_TO_RESOLVE", -1)
    with pytest.raises(JobwardenError, match="had not resolved 2 hosts"):
        head_operations.addresses(["127.0.0.1", "::1"])
