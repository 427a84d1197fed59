from unittest import mock

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.deploy import timer
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import JobwardenError
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.fleet import Fleet
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.resolver import Node
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.transports.base import InProcess
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.brakes import Brakes

ADDRESSES = {"node5": ["10.0.0.5"], "10.0.0.5": ["10.0.0.5"]}
PROTECTED = [
    {"hosts": [["db", "node3.example"], ["10.0.0.5", ""]], "protections": {"enforce": False}},
    {
        "hosts": [["node3", ""], ["cn4", "10.0.0.4"], ["switch", "10.9.9.9"]],
        "protections": {"min_age": 600, "keep_strays": True, "exempt_users": ["b"]},
    },
]


def hosts(enforced=()):
    head = mock.Mock(facts=mock.Mock(hostname="head"))
    head.call = lambda operation, names: {name: ADDRESSES.get(name, []) for name in names}
    nodes = [Node("node1"), Node("node3"), Node("gpu4", address="10.0.0.4"), Node("node5")]
    fleet = Fleet(InProcess())
    fleet.use(mock.Mock(head=head, nodes=lambda: nodes))
    return timer.Hosts(timer.Plan(15, False, enforced, PROTECTED), fleet, head)


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("node1", (True, True, 60, ["a"])),
        ("node3", (False, False, 600, ["a", "b"])),
        ("gpu4", (True, False, 600, ["a", "b"])),
        ("node5", (False, True, 60, ["a"])),
    ],
)
def test_host_has_the_protections_of_every_entry_that_means_it(host, expected):
    found = hosts().brakes(host, Brakes(kill_strays=True, min_age=60, exempt_users=["a"]))
    assert (found.enforce, found.kill_strays, found.min_age, found.exempt_users) == expected


def test_entry_that_enforces_means_one_host_by_its_name_or_else_its_address():
    entries = [["node1", "node3"], ["cn4", "10.0.0.4"], ["cn5", "10.0.0.5"], ["retired", ""]]
    assert hosts(entries).enforced() == ["node1", "gpu4", "node5", "retired"]


@pytest.mark.parametrize("text", ["", "[]", '{"version": 1}', '{"version": 2}'])
def test_protections_that_cannot_be_read_stop_the_sweep(tmp_path, text):
    (tmp_path / "plan").write_text(text)
    with pytest.raises(JobwardenError, match="cannot be read"):
        timer.read(str(tmp_path / "plan"))
