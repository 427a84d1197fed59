"""A blank where a name was meant, as `--owner "$UNSET"` and `-e owner=` give, must not mean everyone or nowhere."""

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.brakes import no_brakes
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.cleanup.options import CleanupOptions
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.sweep.options import SweepOptions


@pytest.mark.parametrize("owner", ["", " "])
def test_sweep_of_a_blank_owner_is_refused(owner):
    with pytest.raises(UsageError, match="the owner is empty"):
        SweepOptions(no_brakes, owner=owner).check()


def test_cleanup_on_an_empty_list_of_hosts_is_refused():
    with pytest.raises(UsageError, match="the list of hosts is empty"):
        CleanupOptions(["7"], hosts=[]).check()
