"""Real surveys from the cluster tests, with the verdicts that 0.1.0 gave them. The verdicts must stay."""

import json
import lzma
from pathlib import Path

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.observation import Observation
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.outcome import Outcome
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.plan import decide
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.rules import HostRules, Rules
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.runs import Run
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.snapshot import Process, Site, Snapshot, Traits
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.stored_survey import StoredSurvey
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.tracing import trace
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers import epilog
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.cleanup import subjects as cleanup
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.cleanup.selection import Selection
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.observe import with_evidence_of
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.report import Rows
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.sweep import subjects as sweep
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.targets import Listing
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.base import Job, Selector, State, families

with lzma.open(Path(__file__).with_name("surveys-and-verdicts-0.1.0.jsonl.xz"), "rt") as file:
    RECORDINGS = [json.loads(line) for line in file]


def restored(value):
    if isinstance(value, list):
        return tuple(map(restored, value))
    return Run(**value) if isinstance(value, dict) else value


def fields(data):
    return {name: restored(value) for name, value in data.items()}


def snapshot(data):
    processes = [Process(**{**row, "traits": Traits(**fields(row.get("traits", {})))}) for row in data["processes"]]
    return Snapshot(**{**data, "processes": processes, "site": Site(**data["site"]) if "site" in data else None})


def with_tasks(data):
    return {**fields(data), "tasks": tuple(range(*each) for each in data.get("tasks", ()))}


def jobs(rows):
    return [Job(**{**with_tasks({**row, "ending": None}), "state": State(row["state"])}) for row in rows]


def observed(recording):
    snapshots = {host: snapshot(data) for host, data in recording["snapshots"].items()}
    observation = Observation(snapshots, frozenset(snapshots.keys() - recording.get("hosts", snapshots)))
    surveys = [
        StoredSurvey.decode(each["data"], 0, each["name"], each["finished"]) for each in recording.get("records", ())
    ]
    return with_evidence_of(observation, surveys), surveys


def host_rules(recording, hostname):
    exempt = recording["exemptions"]
    if exempt is None:
        return HostRules()
    return HostRules(
        unattended=True,
        youngest=recording.get("youngest", HostRules().youngest),
        exempt_uids=exempt.get("uids", ()),
        exempt_gids=exempt.get("gids", ()),
        exempt_commands=exempt.get("commands", ()),
        exempt_processes=frozenset(
            (pid, start) for host, pid, start in exempt.get("processes", ()) if host == hostname
        ),
    )


def plan_of_cleanup(recording, observation, surveys):
    by_number = families(jobs(recording["jobs"]))
    selectors = [Selector(**with_tasks(each)) for each in recording["selectors"]]
    selections = [
        Selection(each, by_number.get(each.number, []), [s for s in surveys if s.name and s.number == each.number])
        for each in selectors
    ]
    deleting = not recording["leftovers_only"]
    request = cleanup.Request(recording["scheduler"], selections, recording["listed_at"], deleting, recording["owner"])
    rules = Rules(other_hosts=host_rules(recording, ""))
    return decide(observation, cleanup.choose(request, observation, trace(observation), rules).rules)


def plan_of_sweep(recording, observation, surveys):
    listed, rules = jobs(recording["jobs"]), Rules(names_strays=False)
    suspects = sweep.suspects(observation, trace(observation), recording["scheduler"], Listing(listed), rules)
    confirmation = sweep.Confirmation(
        restored(recording["asked"]), Listing(jobs(recording["confirmed"])), recording["listed_at"]
    )
    stored = {target.subject: target for survey in surveys for target in survey.targets}
    chosen = sweep.choose(observation, suspects, confirmation, listed, stored, rules)
    by_host = {
        host: host_rules(recording, host)._replace(doubts=chosen.doubts.get(host, {})) for host in observation.hosts
    }
    return decide(chosen.observation, rules._replace(targets=chosen.targets, by_host=by_host))


def plan_of_epilog(recording, observation, _):
    ended = epilog.Ending(**fields(recording["ended"]))
    rules = epilog.rules_for(ended, "node", observation.snapshots["node"], trace(observation), 1000)
    return decide(observation, rules._replace(names_strays=True))


# A job's shared ssh now stays only while another uses it, and variables no longer condemn what has an sshd above it.
CHANGED_ON_PURPOSE = ("test_users_command_on_the_jobs_shared_ssh", "test_rank_whose_launcher_may_be_checkpointing")
PLANS = {"cleanup": plan_of_cleanup, "sweep": plan_of_sweep, "epilog": plan_of_epilog}


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda each: f"{each['kind']} in {each['test']}")
def test_verdicts_are_those_of_the_first_release(recording):
    plan = PLANS[recording["kind"]](recording, *observed(recording))
    rows = [Rows(plan, {}).of(host, Outcome(finding)) for host in plan.findings for finding in plan.findings[host]]
    verdicts = [[row["host"], row["pid"], row["verdict"], row["why"], row["job"] or row["launch"]] for row in rows]
    # 0.1.0 took a user's strays for a job, so it reported a live job's process below a stray as claimed by two jobs.
    expected = [row for row in recording["verdicts"] if row[-1] or not row[3].startswith("also claimed")]
    if recording["test"].startswith(CHANGED_ON_PURPOSE):
        assert_ends_no_more_than_the_shared_ssh(verdicts, expected)
    else:
        assert_only_more_is_named(verdicts, expected)


def assert_only_more_is_named(verdicts, expected):
    """Every process of the owner's that may be the job's is now named, where 0.1.0 named only some strays."""
    assert [row for row in expected if row not in verdicts] == []
    assert [row for row in verdicts if row not in expected and (row[2] == "member" or row[-1])] == []


def assert_ends_no_more_than_the_shared_ssh(verdicts, expected):
    before = {(host, pid) for host, pid, verdict, why, _ in expected if verdict == "member" or "shared ssh" in why}
    assert {(host, pid) for host, pid, verdict, *_ in verdicts if verdict == "member"} <= before
