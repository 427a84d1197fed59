"""A rule that can match nothing must be refused, or the process that it was written for is ended."""

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.query import compile_rule


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ('user == "bob"', "no field bob. Text goes in single quotes"),
        ("user == bob", "no field bob"),
        ("host == 'node1' && usr == 'bob'", "no field usr"),
        ("contains(cmd, 'vnc')", "no field cmd"),
        ("gpu[0] == '0'", "no field gpu"),
        ("uid == '2001'", "backticks: `2001`"),
        ("`7` == job", "single quotes: '7'"),
    ],
)
def test_rule_that_could_match_nothing_is_refused(rule, complaint):
    with pytest.raises(UsageError, match=complaint):
        compile_rule(rule)


@pytest.mark.parametrize(
    "rule",
    [
        "user == 'bob' && age_seconds < `3600`",
        "launch == null && !(job == `null`)",
        "evidence[?kind == 'cgroup'].pid | [:1]",
        "contains(map(&kind, evidence), 'cgroup')",
        "contains(['bob', 'carol'], user)",
        "{mine: user}.mine == 'bob'",
    ],
)
def test_sound_rule_matches(rule):
    row = {"user": "bob", "age_seconds": 5, "job": "7", "launch": None, "evidence": [{"kind": "cgroup", "pid": 1}]}
    assert compile_rule(rule)(row)
