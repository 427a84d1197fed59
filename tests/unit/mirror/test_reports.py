"""Categories, queues and sentences, from pictures."""

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.mirror import categories, why
from ansible_collections.jobwarden.hpc.plugins.module_utils.mirror.mirror import Mirror
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.category_rules import Distinctions
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.queue_state import (
    Condition,
    Kind,
    Policy,
    Queue,
    Status,
)

from tests.unit.pictures import Site

STAFF = Policy(Kind.ACCESS_LIST, "staff", used=True, members=("alice", "@wheel"))
PEOPLE = {"alice": ("users", "p"), "bob": ("wheel", "p"), "carol": ("users", "q"), "dave": ("users", "")}


def quota(*members, **fields):
    return Policy(Kind.QUOTA, "limit", members=members, **fields)


@pytest.mark.parametrize(
    ("policies", "expected"),
    [
        ([], "alice bob carol dave"),
        ([STAFF._replace(used=False), Policy(Kind.PROJECT, "p"), quota()], "alice bob carol dave"),
        ([STAFF], "alice bob|carol dave"),
        ([Policy(Kind.PROJECT, "q", used=True)], "alice bob dave|carol"),
        ([quota("dave")], "alice bob carol|dave"),
        ([quota("*")], "alice|bob|carol|dave"),
        ([quota("*,!alice,!b*")], "alice bob|carol|dave"),
        ([STAFF, quota("@staff")], "alice|bob|carol dave"),
        ([quota("*", scope="qos=long")], "alice bob carol dave"),
        ([quota("*", scope="project p")], "alice|bob|carol dave"),
        ([quota(scope="qos=short", per_project=True)], "alice bob|carol|dave"),
    ],
)
def test_people_are_told_apart_only_where_a_policy_refers_to_them(policies, expected):
    groups = {}
    for owner, (group, project) in PEOPLE.items():
        groups.setdefault(Distinctions(policies).category(("qos=short",), owner, group, project), []).append(owner)
    assert "|".join(map(" ".join, groups.values())) == expected


def test_category_has_its_count_its_oldest_wait_and_its_commonest_reason():
    site = Site()
    for number in range(1, 12):
        site.submit(tasks=4 * (number == 3))
        site.entries[number] = site.entries[number]._replace(submitted=100 + number)
    site.start(1), site.start(3, 1), site.hold(2)
    mirror = Mirror(site.picture())
    (found,) = categories.summarise(mirror, 200, False, lambda groups: dict.fromkeys(groups[0], "\x1b[2Jfull"))
    assert found["jobs"] == [str(number) for number in range(2, 12)]
    assert (found["count"], found["waiting"], found["running"], found["oldest_wait"]) == (10, 12, 1, 98)
    assert found["reasons"] == {"\x1b[2Jfull": 11, "held": 1}
    assert categories.lines({"categories": [found]})[1].endswith("\\x1b[2Jfull (11); held (1)")
    assert categories.summarise(mirror, 200, True, lambda _: {})[0]["count"] == 11


@pytest.mark.parametrize(
    ("conditions", "status"),
    [
        ((), Status.OPEN),
        ((Condition.CALENDAR_SUSPENDED,), Status.CALENDAR),
        ((Condition.CALENDAR_DISABLED, Condition.OVERLOADED), Status.CALENDAR),
        ((Condition.CALENDAR_SUSPENDED, Condition.DISABLED), Status.CLOSED),
        ((Condition.OVERLOADED,), Status.CLOSED),
    ],
)
def test_queue_that_only_a_calendar_closes_is_a_class_of_its_own(conditions, status):
    assert Queue("q", "n1", conditions=conditions).status is status


def test_closed_queues_are_one_sentence_with_hosts_folded():
    down = [Queue("q", f"n{number}", conditions=(Condition.DOWN,)) for number in range(1, 4)]
    assert why.closed_queues([Queue("q", "n4")]) == []
    assert why.closed_queues(down) == ["None of its queue instances takes jobs: q@n[1-3] (down)."]
    assert why.closed_queues([*down, Queue("q", "n4")])[0].startswith("3 of its 4 queue instances take no jobs")
