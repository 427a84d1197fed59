import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import UsageError
from ansible_collections.jobwarden.hpc.plugins.plugin_utils import protections


def brakes(given, *entries):
    return protections.brakes(given, {f"alias{number}": each for number, each in enumerate(entries)}, 60)


@pytest.mark.parametrize(
    ("given", "entries", "field", "value"),
    [
        ({}, [{}], "enforce", True),
        ({}, [{"jobwarden_enforce": "false"}], "enforce", False),
        ({"enforce": True}, [{"jobwarden_enforce": True}, {"enforce": "no"}], "enforce", False),
        ({"enforce": False}, [{"jobwarden_enforce": True}], "enforce", False),
        ({}, [{"strays": "kill"}], "kill_strays", False),
        ({}, [{"jobwarden_strays": "kill"}, {}], "kill_strays", True),
        ({}, [{"jobwarden_strays": "kill", "strays": "report"}], "kill_strays", False),
        ({"strays": "kill"}, [{}], "kill_strays", True),
        ({"strays": "kill"}, [{}, {"strays": "report"}], "kill_strays", False),
        ({"strays": "report"}, [{"jobwarden_strays": "kill"}], "kill_strays", False),
        ({}, [{"min_age": 0}], "min_age", 60),
        ({}, [{"min_age": ""}], "min_age", 60),
        ({}, [{"jobwarden_min_age": 0}], "min_age", 0),
        ({}, [{"jobwarden_min_age": 0}, {"min_age": "30"}], "min_age", 30),
        ({"min_age": 0}, [{"min_age": 600}], "min_age", 600),
        ({"min_age": 900}, [{"jobwarden_min_age": 600}], "min_age", 900),
        (
            {"exempt_users": ["a"]},
            [{"exempt_users": "b, c", "jobwarden_exempt_users": [2001]}, {"exempt_users": ["a", "d"]}],
            "exempt_users",
            ["a", "b", "c", "2001", "d"],
        ),
        ({}, [{"exempt_groups": "[staff,domain users]"}], "exempt_groups", ["staff", "domain users"]),
        ({"exempt_commands": "sleep "}, [{}], "exempt_commands", ["sleep"]),
        ({"exempt_commands": '["tmux", "a b"]'}, [{}], "exempt_commands", ["tmux", "a b"]),
        ({"exempt_commands": "tmux,vim"}, [{}], "exempt_commands", ["tmux,vim", "tmux", "vim"]),
        ({"exempt_commands": "[ab]* -x a,b"}, [{}], "exempt_commands", ["[ab]* -x a,b"]),
        ({}, [{"exempt_rules": "contains(command, 'a')"}], "exempt_rules", ["contains(command, 'a')"]),
    ],
)
def test_the_most_careful_value_holds_and_exemptions_add_up(given, entries, field, value):
    assert getattr(brakes(given, *entries), field) == value


@pytest.mark.parametrize(
    "entry", [{"min_age": "10m"}, {"strays": "reprot"}, {"jobwarden_enforce": "flase"}, {"exempt_users": {"a": 1}}]
)
def test_protection_that_cannot_be_read_is_refused(entry):
    with pytest.raises(UsageError, match=next(iter(entry))):
        brakes({}, entry)


def test_misspelt_protection_of_an_alias_is_refused():
    with pytest.raises(UsageError, match="Did you mean jobwarden_exempt_users"):
        brakes({}, {"jobwarden_force": True}, {"jobwarden_exempt_user": "alice"})


def test_notes_name_the_hosts_where_a_value_does_not_hold():
    hosts = {"node1": {"strays": "kill"}, "node2": {"strays": "kill", "min_age": 600}, "node3": {"strays": "report"}}
    assert protections.notes({"min_age": 0}, hosts, 60) == [
        "node[1-2]: the inventory's strays=kill is ignored, since it would end more. Name it jobwarden_strays.",
        "node2: the inventory's min_age=600 holds over yours.",
    ]
