"""An exemption that would protect nobody is an error, raised before anything is ended."""

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import JobwardenError
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.brakes import Brakes, SiteBrakes
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import settings

from tests.unit.scripted import ScriptedHead


@pytest.mark.parametrize("kind", ["user", "group"])
def test_name_that_does_not_resolve_is_refused(kind):
    site = SiteBrakes(ScriptedHead({}))
    site.check(Brakes(**{f"exempt_{kind}s": ["root"]}))
    with pytest.raises(JobwardenError, match=f"exempt {kind} 'no-such-name'"):
        site.check(Brakes(**{f"exempt_{kind}s": ["root", "no-such-name"]}))


def test_entry_that_is_not_a_pattern_is_refused():
    with pytest.raises(JobwardenError, match=r'exempt_commands holds \{"name": "sleep"}'):
        settings.checked({"exempt_commands": [{"name": "sleep"}]}, "file")
