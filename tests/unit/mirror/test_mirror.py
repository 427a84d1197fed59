"""A mirror that has followed events is the mirror of what the scheduler now lists."""

from collections import Counter

from ansible_collections.jobwarden.hpc.plugins.module_utils.mirror.events import carry, changes
from ansible_collections.jobwarden.hpc.plugins.module_utils.mirror.lines import apply_and_describe
from ansible_collections.jobwarden.hpc.plugins.module_utils.mirror.mirror import Mirror
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.base import State
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.queue_state import Condition, Kind, Policy, Queue
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.pictures import Site

pick = st.sampled_from
numbers, tasks = st.integers(1, 3), st.integers(1, 3)
owners, requests = pick(["alice", "bob"]), pick([(), ("-l a=1",), ("-l a=2", "-pe x 2")])
policies = st.builds(
    Policy,
    kind=pick(list(Kind)),
    name=pick(["a", "b"]),
    values=st.dictionaries(pick("xy"), pick("12")),
    used=st.booleans(),
    members=st.lists(pick(["alice", "@staff", "*", "@a", "!bob"]), max_size=2).map(tuple),
    scope=pick(["", "-l a=1", "project a"]),
    per_project=st.booleans(),
)
queues = st.builds(
    Queue,
    pick("pq"),
    pick(["n1", "n2"]),
    tasks,
    tasks,
    conditions=st.lists(pick(list(Condition)), max_size=1).map(tuple),
)


def step(name, *arguments):
    return st.tuples(st.just(name), *arguments)


steps = st.one_of(
    step("submit", owners, requests, pick([0, 0, 3]), pick(["", "staff"]), pick(["", "a", "b"])),
    step("start", numbers, tasks),
    step("start", numbers, tasks),
    step("finish", numbers, tasks),
    step("requeue", numbers, tasks),
    step("switch", numbers, tasks, pick([State.RUNNING, State.SUSPENDED, State.ENDING])),
    step("hold", numbers, st.booleans()),
    step("alter", numbers, requests),
    step("age", numbers),
    step("delete", numbers),
    step("forget"),
    step("define", policies),
    step("define", queues),
    step("undefine", policies),
    step("undefine", queues),
)


def contents(mirror):
    # Whether a job has ever run is history, which a fresh mirror does not have.
    jobs = {number: entry._replace(begun=False) for number, entry in mirror.jobs.items()}
    return jobs, mirror.runs, mirror.queues, mirror.policies, mirror.categories


@settings(max_examples=400)
@given(st.lists(st.lists(steps, max_size=6), min_size=4, max_size=12), st.booleans())
def test_after_any_events_the_mirror_equals_a_fresh_one_and_nothing_is_told_twice(polls, remembers):
    site = Site(remembers)
    picture, told = site.picture(), Counter()
    mirror = Mirror(picture)
    for between_polls in polls:
        for name, *arguments in between_polls:
            getattr(site, name)(*arguments)
        fresh = site.picture()
        before, picture = picture, carry(picture, fresh)
        for line in filter(None, (apply_and_describe(mirror, event) for event in changes(before, picture))):
            if line["job"] and not line["event"].endswith("modified"):
                told[line["event"], line["job"], line.get("run"), line.get("started")] += 1
        assert contents(mirror) == contents(Mirror(fresh))
        assert not list(changes(picture, carry(picture, site.picture())))

    assert set(told.values()) <= {1}
    starts = {(run, started) for event, _, run, started in told if run and event.endswith("started")}
    ends = {(run, started) for event, _, run, started in told if run and event.endswith("ended")}
    assert starts - ends == {(run.run, run.started) for run in mirror.runs.values()}
    assert ends <= starts
