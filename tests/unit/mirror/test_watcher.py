"""What a watcher says, and when it keeps quiet."""

import gc
import json
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import JobwardenError, SchedulerError, UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.mirror import feed
from ansible_collections.jobwarden.hpc.plugins.module_utils.mirror.saved import SavedPicture
from ansible_collections.jobwarden.hpc.plugins.module_utils.mirror.watcher import Pace, Watcher
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.base import State
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.gridengine import GridEngine
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.queue_state import Condition, Kind, Policy, Queue

from tests.unit.pictures import Site

STAFF = Policy(Kind.ACCESS_LIST, "staff", {"entries": "alice"}, used=True, members=("alice",))


class Watched(Site):
    """A site, its reader, and a watcher that has had its first look."""

    def __init__(self, remembers=False, saved=None):
        super().__init__(remembers)
        self.broken, self.still_known, self.warnings = set(), [], []
        head = SimpleNamespace(now=lambda: 1000.0)
        scheduler = SimpleNamespace(
            name="toy", head=head, parse_id=GridEngine.parse_id, jobs=lambda _: self.still_known
        )
        self.reader = SimpleNamespace(
            scheduler=scheduler,
            rows=lambda: self._answer("rows", self.rows()),
            queues=lambda: self._answer("queues", list(self.queues.values())),
            policies=lambda: self._answer("policies", list(self.policies.values())),
        )
        self.restart(saved)
        self.poll()

    def _answer(self, what, answer):
        if what in self.broken:
            raise SchedulerError("no answer")
        return answer

    def restart(self, saved):
        self.watcher = Watcher(self.reader, Pace(), self.warnings.append, saved)
        self.watcher.pace = Pace(policy_interval=0)

    def poll(self):
        self.lines = self.watcher.poll()
        self.watcher.commit()
        return [" ".join([line["event"], line.get("run") or line["job"] or line["name"]]) for line in self.lines]


def running(**options):
    site = Watched(**options)
    site.submit()
    site.start(1)
    assert site.poll() == ["job_added 1", "job_started 1"]
    return site


def test_ended_job_has_its_hosts_and_final_usage_and_is_told_once():
    site = running(remembers=True)
    site.finish(1)
    assert site.poll() == ["job_ended 1"]
    assert (site.lines[0]["hosts"], site.lines[0]["usage"]) == (["n1", "n2"], {"exit_status": 0})
    assert site.poll() == []
    site.forget()
    assert site.poll() == []


def test_job_that_was_shorter_than_a_poll_is_told_in_full():
    site = Watched(remembers=True)
    site.submit(), site.start(1), site.finish(1)
    assert site.poll() == ["job_added 1", "job_started 1", "job_ended 1"]


def test_requeue_between_two_polls_ends_one_run_and_starts_another():
    site = running()
    site.requeue(1), site.start(1, hosts=("n3",))
    assert site.poll() == ["job_ended 1", "job_started 1"]
    assert [line["hosts"] for line in site.lines] == [["n1", "n2"], ["n3"]]
    assert site.lines[0]["requeued"]


def test_completing_job_keeps_the_hosts_that_have_already_finished():
    site = running()
    site.switch(1, None, State.ENDING, hosts=("n2",), restarts=1)
    assert site.poll() == ["job_modified 1"]
    site.requeue(1)
    assert site.poll() == ["job_ended 1"]
    assert site.lines[0]["hosts"] == ["n1", "n2"]


def test_start_time_that_moves_is_no_new_run():
    site = running()
    site.switch(1, None, State.RUNNING, started=99)
    assert site.poll() == []


def test_array_starts_and_ends_once_and_each_task_in_between():
    site = Watched()
    site.submit(tasks=2), site.start(1, 1)
    assert site.poll() == ["job_added 1", "job_started 1", "task_started 1.1"]
    site.finish(1, 1)
    assert site.poll() == ["task_ended 1.1"]
    assert not site.lines[0]["requeued"]
    site.start(1, 2)
    assert site.poll() == ["task_started 1.2"]
    site.finish(1, 2)
    assert site.poll() == ["task_ended 1.2", "job_ended 1"]


def test_id_that_comes_round_to_another_user_is_another_job():
    site = running()
    site.entries[1] = site.entries[1]._replace(owner="bob")
    assert site.poll() == ["job_ended 1", "job_added 1", "job_started 1"]
    assert [line["owner"] for line in site.lines] == ["alice", "bob", "bob"]


def test_priority_is_followed_in_silence_and_a_new_request_moves_the_category():
    site = Watched()
    site.submit()
    site.poll()
    before = site.lines[0]["category"]
    site.age(1)
    assert site.poll() == []
    assert site.watcher.mirror.jobs["1"].priority == 1
    site.alter(1, ("-l a=1",))
    assert site.poll() == ["job_modified 1"]
    assert site.lines[0]["changed"] == ["request"] and site.lines[0]["category"] != before


@pytest.mark.parametrize(
    ("before", "after", "rebuilt"),
    [
        (STAFF, STAFF._replace(values={"entries": "bob"}, members=("bob",)), True),
        (STAFF, STAFF._replace(used=False), True),
        (STAFF, STAFF._replace(values={"entries": "alice", "fshare": "5"}), False),
        (STAFF._replace(used=False), STAFF._replace(used=False, values={"entries": "bob"}, members=("bob",)), False),
        (Policy(Kind.PROJECT, "p"), Policy(Kind.PROJECT, "p", used=True), True),
        (Policy(Kind.PROJECT, "p", used=True), Policy(Kind.PROJECT, "p", {"oticket": "5"}, used=True), False),
        (Policy(Kind.CONFIG, "global"), Policy(Kind.CONFIG, "global", {"max_jobs": "5"}), False),
    ],
)
def test_categories_are_rebuilt_only_for_a_change_that_they_depend_on(before, after, rebuilt):
    site = Watched()
    site.define(before), site.poll()
    index = site.watcher.mirror.categories
    site.define(after)
    assert site.poll() == [f"{after.kind.value}_modified {after.name}"]
    assert site.lines[0]["categories_rebuilt"] == rebuilt == (site.watcher.mirror.categories is not index)


@pytest.mark.parametrize("query", ["rows", "queues"])
def test_outage_is_one_warning_and_then_a_catching_up(query):
    site = running()
    site.broken = {query}
    site.finish(1), site.submit()
    assert site.poll() == site.poll() == []
    assert len(site.warnings) == 1
    site.broken = set()
    assert site.poll() == ["job_ended 1", "job_added 2"]


def test_jobs_are_followed_while_the_policies_cannot_be_read():
    site = running()
    site.define(STAFF), site.poll()
    site.broken = {"policies"}
    site.finish(1)
    assert site.poll() == ["job_ended 1"]


def test_listing_that_drops_jobs_which_are_still_known_ends_none():
    site = running()
    site.still_known = [SimpleNamespace(id="1", number="1", run=SimpleNamespace(job="1"), alive=True)]
    site.finish(1)
    assert site.poll() == []
    assert "left out job 1" in site.warnings[0]


def fill(site):
    site.define(STAFF), site.define(Queue("q", "n1", 4, 1, 0.5, (Condition.DISABLED,), "d"))
    site.submit(tasks=3, request=("-l a=1",)), site.start(1, 1), site.start(1, 2), site.finish(1, 1)
    return site


def test_restart_catches_up_without_repeats(tmp_path):
    site = fill(Watched(True, SavedPicture(f"{tmp_path}/state", "toy")))
    assert site.poll()
    site.watcher.saved.close()
    site.finish(1, 2)
    site.restart(SavedPicture(f"{tmp_path}/state", "toy"))
    assert site.poll() == ["task_ended 1.2"]


def test_state_of_version_1_is_read(tmp_path):
    (tmp_path / "state").write_text((Path(__file__).parent / "state-version-1.json").read_text())
    assert SavedPicture(f"{tmp_path}/state", "toy").load() == fill(Site(remembers=True)).picture()


def test_slurm_runs_in_a_state_of_version_1_get_their_raw_ids(tmp_path):
    named = [("7_1", "7", "8"), ("7_2", "7", "7_2"), ("9", "9", "9"), ("10+0", "10+0", "10+0")]
    runs = [[*ids, "running", None, ["n1"], 2, 0, {}] for ids in named]
    empty = {name: [] for name in ("jobs", "queues", "policies", "finished")}
    state = {"format": "jobwarden watch", "version": 1, "scheduler": "slurm", "runs": runs, **empty}
    (tmp_path / "state").write_text(json.dumps(state))

    loaded = SavedPicture(f"{tmp_path}/state", "slurm").load()

    assert [(run.run, run.raw_id) for run in loaded.runs.values()] == [
        ("8", "8"),
        ("7_2", "7"),
        ("9", "9"),
        ("10+0", "10"),
    ]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("my notes", "is not a watcher's state"),
        ("[]", "is not a watcher's state"),
        (json.dumps({"format": "jobwarden watch", "version": 1, "scheduler": "toy"}), "is damaged"),
        (json.dumps({"format": "jobwarden watch", "version": 3}), "has version 3"),
        (json.dumps({"format": "jobwarden watch", "version": 1, "scheduler": "slurm"}), "mirrors slurm"),
    ],
)
def test_file_that_is_not_our_state_is_refused_and_kept(tmp_path, text, complaint):
    (tmp_path / "state").write_text(text)
    with pytest.raises(JobwardenError, match=complaint):
        Watched(saved=SavedPicture(f"{tmp_path}/state", "toy"))
    assert (tmp_path / "state").read_text() == text


def test_two_watchers_cannot_share_a_state(tmp_path):
    SavedPicture(f"{tmp_path}/state", "toy")
    with pytest.raises(JobwardenError, match="another watcher"):
        SavedPicture(f"{tmp_path}/state", "toy")


def test_jobs_that_have_gone_leave_nothing_in_memory():
    site = Watched()

    def churn(numbers):
        for number in numbers:
            site.submit()
            site.entries = {1: site.entries[1]._replace(id=str(number), request=(f"-l a={number % 7}",))}
            site.waiting = {1: {None}}
            site.poll()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early = churn(range(1, 200))
        assert churn(range(200, 1200)) - early < 10_000
    finally:
        tracemalloc.stop()


def test_rule_gets_each_owners_runs_and_hosts_and_all_hosts_for_a_job_never_placed():
    site = Watched()
    site.submit(tasks=2), site.submit("bob"), site.submit("carol")
    site.start(1, 1, ("n1",)), site.start(2, hosts=("n2",)), site.poll()
    site.finish(1, 1), site.requeue(2), site.delete(3), site.poll()
    seen = [{"owner": "alice", "jobs": ["1.1"], "hosts": ["n1"]}, {"owner": "bob", "jobs": ["2"], "hosts": ["n2"]}]
    assert feed.by_owner(site.lines, []) == seen
    assert feed.by_owner(site.lines, ["n9"]) == [*seen, {"owner": "carol", "jobs": ["3"], "hosts": ["n9"]}]


def test_only_a_small_cluster_is_searched_and_not_its_dead_hosts():
    queues = [Queue("a", "n1"), Queue("b", "n1"), Queue("a", "n2"), Queue("a", "n3", conditions=(Condition.DOWN,))]
    assert feed.hosts_to_search(queues, 2) == ["n1", "n2"]
    assert feed.hosts_to_search(queues, 1) == []


def test_no_text_reaches_a_rule_as_a_template():
    event = {"name": "{{ 6*7 }}", "list": ["#jinja2:", "$ANSIBLE_VAULT", "{% x %}"], "slots": 2}
    assert feed.inert(event) == {
        "name": "%7B%7B 6*7 %7D%7D",
        "list": ["%23jinja2:", "%24ANSIBLE_VAULT", "%7B%25 x %25%7D"],
        "slots": 2,
    }


@pytest.mark.parametrize("arguments", [{"intervall": 3}, {"events": "job_ended"}, {"interval": 0}, {"interval": "x"}])
def test_wrong_option_of_the_event_source_is_refused(arguments):
    with pytest.raises(UsageError, match=next(iter(arguments))):
        feed.Feed(arguments, print)
