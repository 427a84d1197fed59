"""A `!` in --limit that spares nothing."""

import pytest
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import UsageError
from ansible_collections.jobwarden.hpc.plugins.plugin_utils import exclusions


def check(limit, is_partial=False):
    inventory = InventoryManager(DataLoader(), parse=False)
    for group, hosts in {"compute": ["node1", "node2"], "fragile": ["db"], "rack_a": [], "lustre": ["mds1"]}.items():
        inventory.add_group(group)
        for host in hosts:
            inventory.add_host(host, group)
    inventory.subset(limit)
    return exclusions.check(inventory, is_partial, lambda pattern: pattern == "gpu7", lambda entry: entry != "mds1")


@pytest.mark.parametrize(
    "limit", [None, "nod", "!fragile", "compute:!db", "all,!node*", "!~node[12]", "!compute[0]", "!rack_a", "!gpu7"]
)
def test_exclusion_that_names_something_passes(limit):
    assert check(limit) == []


@pytest.mark.parametrize("is_partial", [False, True])
@pytest.mark.parametrize("limit", ["!fragle", "compute:!fragle", "compute,!Fragile", "!db,!fargile"])
def test_near_miss_is_refused_everywhere(limit, is_partial):
    with pytest.raises(UsageError, match=r"would spare nothing\. Did you mean !fragile"):
        check(limit, is_partial)


@pytest.mark.parametrize("name", ["repairs", "node3", "node11", "rack_b", "gpu*", "node[1:2]"])
def test_other_unknown_name_is_refused_unless_the_inventory_may_lack_it(name):
    with pytest.raises(UsageError, match="matches no host or group"):
        check(f"all,!{name}")
    (note,) = check(f"all,!{name}", is_partial=True)
    assert name in note


@pytest.mark.parametrize("limit", ["all,compute:!fragile", "all,!db:!node1", "all,node1 !db"])
def test_exclusion_that_ansible_takes_for_part_of_a_name_is_refused(limit):
    with pytest.raises(UsageError, match="Put a comma"):
        check(limit)


def test_host_of_another_slice_is_taken_for_a_slip_only_if_it_is_like_a_node():
    assert len(check("all,!mgs1", is_partial=True)) == 1
    with pytest.raises(UsageError, match="Did you mean !node1"):
        check("all,!ndoe1", is_partial=True)
