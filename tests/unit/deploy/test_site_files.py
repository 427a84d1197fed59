import json

import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.jobwarden.hpc.plugins.filter.site_files import site_files


@pytest.mark.parametrize(
    ("settings", "profiles", "complaint"),
    [
        ({"exempt_user": ["alice"]}, {}, "no setting 'exempt_user'"),
        ({"exempt_users": "alice"}, {}, "write it like"),
        ({"exempt_rules": ["user =="]}, {}, "user =="),
        ({"scheduler": "sge"}, {}, "no scheduler 'sge'"),
        ({}, {"../settings": {}}, "needs a name"),
        ({}, {"small": {"max_node": 2}}, "the profile small: there is no field 'max_node'"),
    ],
)
def test_mistake_in_the_inventory_is_refused_before_it_reaches_a_node(settings, profiles, complaint):
    with pytest.raises(AnsibleFilterError, match=complaint):
        site_files(settings, profiles)


def test_inventorys_protections_add_to_the_settings_and_never_loosen_them():
    settings = {"exempt_users": ["alice "], "min_age": 600, "enforce": True}
    protections = {"exempt_users": ["bob", "alice"], "min_age": 60.0, "enforce": False}
    written = site_files(settings, {}, [{"hosts": ["n1"], "protections": protections}])["/etc/jobwarden/settings.json"]
    assert json.loads(written) == {"version": 1, "exempt_users": ["alice", "bob"], "min_age": 600, "enforce": False}
