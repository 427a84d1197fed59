"""The awx role against a stand-in for AWX's API, and what it declares run by ansible-runner, as AWX would."""

import contextlib
import copy
import itertools
import json
import subprocess
import threading

import pytest

from tests.integration import awx_stand_in
from tests.integration.cleaning import LEAK, leak, left, ranks, recap, serial
from tests.integration.installing import TOOLS, awx_collection, copy_of_the_tree, run, tarball
from tests.lab.cluster import ROOT
from tests.unit.manual import blocks

LAB = {"nodes": 2, "schedulers": "slurm"}
HOSTS = {"head": ["head"], "compute": ["node1", "node2"]}
TRIAL = "[compute]\nnode[1:2]\n[trial]\nnode2\n[trial:vars]\njobwarden_enforce=true\n"


class Awx:
    """The stand-in, and the manual's playbook to declare things in it."""

    def __init__(self, server, directory):
        self.api, self.directory = server.api, directory
        self.env = {
            "CONTROLLER_HOST": f"http://127.0.0.1:{server.server_port}",
            "CONTROLLER_OAUTH_TOKEN": awx_stand_in.TOKEN,
            "ANSIBLE_COLLECTIONS_PATH": f"{ROOT}/playbooks/collections:{awx_collection()}",
            "ANSIBLE_PIPELINING": "true",
            "no_proxy": "127.0.0.1",
        }

    def declare(self, *options, inventory="", **variables):
        """The number of tasks that changed something."""
        playbook, hosts = self.directory / "awx.yml", self.directory / "hosts.ini"
        playbook.write_text(blocks("docs/awx.md", "yaml")[0])
        hosts.write_text(inventory)
        extra = json.dumps({"awx_sweep_slices": 2, "awx_scheduler_host": "head", **variables})
        done = run(TOOLS / "ansible-playbook", playbook, "-i", hosts, "-e", extra, *options, **self.env)
        return recap(done.stdout)["localhost"]["changed"]

    def template(self, name):
        (found,) = self.api.find("job_templates", name=f"jobwarden: {name}")
        return found

    def schedules(self):
        """What each schedule launches: the template, with the schedule's prompts over it."""
        return [
            {**self.api.rows[row["unified_job_template"]], **{k: row[k] for k in awx_stand_in.PROMPTS if k in row}}
            for row in self.api.find("schedules")
        ]


@contextlib.contextmanager
def serving(directory):
    with awx_stand_in.server(("127.0.0.1", 0)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield Awx(server, directory)
        finally:
            server.shutdown()


@pytest.fixture
def awx(tmp_path):
    with serving(tmp_path) as empty:
        yield empty


@pytest.fixture(scope="module")
def declared(tmp_path_factory):
    """With node2 enforced and node1 not."""
    with serving(tmp_path_factory.mktemp("awx")) as awx:
        awx.declare(inventory=TRIAL, awx_sweep_variables={"min_age": 0})
        yield awx


@pytest.fixture(scope="module")
def launch(lab):
    """Run a template from a copy of the repository, with the arguments, variables and slice that AWX would give."""
    copy_of_the_tree(lab.file("/tmp/project"))
    launches = itertools.count()

    def launch(template, slice_number=1, **answers):
        private = f"/tmp/runner{next(launches)}"
        names = sorted(host for hosts in HOSTS.values() for host in hosts)
        ours = names[slice_number - 1 :: template["job_slice_count"]]
        inventory = {group: {"hosts": {host: {} for host in hosts if host in ours}} for group, hosts in HOSTS.items()}
        options = ["-u carol", "--become" * template["become_enabled"], "--check" * (template["job_type"] == "check")]
        lab.write(f"{private}/inventory/hosts.json", json.dumps(inventory), mode=0o644)
        lab.write(f"{private}/env/extravars", awx_stand_in.extra_vars(json.loads(template["extra_vars"]), **answers))
        lab.write(f"{private}/env/cmdline", " ".join(options))
        command = ["ansible-runner", "run", private, "--project-dir=/tmp/project", "-p", template["playbook"], "--json"]
        limit = ["--limit", template["limit"]] if "limit" in template else []
        output = lab.run([*command, *limit, "--ident=job"], check=False).stdout
        events = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
        return Job(lab.file(f"{private}/artifacts/job/status").read_text(), events)

    return launch


class Job:
    def __init__(self, status, events):
        self.status, self.events = status, events
        (self.stats,) = self.data("playbook_on_stats")

    def data(self, kind):
        return [event["event_data"] for event in self.events if event["event"] == kind]


# The role


def test_check_mode_lists_changes_and_makes_none(awx):
    assert awx.declare("--check") > 0
    assert awx.api.find("job_templates") == []


def test_sweeps_act_only_where_they_are_enforced(awx, declared):
    def acting(awx):
        return [(each["job_type"], each.get("limit"), each["job_slice_count"]) for each in awx.schedules()]

    assert acting(declared) == [("check", None, 2), ("run", "node2", 1)]
    awx.api.rows.update(copy.deepcopy(declared.api.rows))
    awx.declare(inventory=TRIAL, jobwarden_enforce=True)
    assert acting(awx) == [("run", None, 2)]
    awx.declare()
    assert acting(awx) == [("check", None, 2)]


def test_surveys_ask_for_text_and_take_no_blank_for_what_selects_jobs(declared):
    def questions(name):
        template = declared.template(name)
        assert template["survey_enabled"] and template["job_slice_count"] == 1
        assert not (template["ask_variables_on_launch"] or template["ask_limit_on_launch"])
        return [(each["variable"], each["type"], each["required"], each["min"]) for each in template["survey"]["spec"]]

    assert questions("clean up a job") == [("job", "text", True, 1), ("owner", "text", False, 0)]
    assert questions("clean up all of a user's jobs") == [("owner", "text", True, 1)]


@pytest.mark.parametrize(
    ("variables", "words"),
    [({"awx_scheduler_host": ""}, "needs awx_scheduler_host"), ({"awx_variables": {"owner": "bob"}}, "surveys")],
)
def test_unsafe_declaration_is_refused(awx, variables, words):
    with pytest.raises(AssertionError, match=words):
        awx.declare(**variables)
    assert awx.api.find("job_templates") == []


def test_molecule_scenario_passes_over_ssh(lab):
    stand_in = lab.spawn([TOOLS / "python", awx_stand_in.__file__, 8013], "node1", stdout=subprocess.PIPE)
    assert stand_in.stdout.readline() == b"ready\n"
    lab.run(["env", "-C", ROOT, "molecule", "test", "-s", "awx"], env={"AWX_COLLECTION": awx_collection()}, timeout=900)


# What it declares, under ansible-runner


def test_cleanup_with_a_blank_owner_gives_an_event_for_each_host_and_an_artifact(cluster, declared, launch):
    job = cluster.start_mpi("slurm", LEAK, nodes=2)
    done = launch(declared.template("clean up a job"), job=job, owner="")

    assert (done.status, left(cluster)) == ("successful", set())
    said = {each["host"]: each["res"] for each in done.data("runner_on_ok") if each["task"] == "What happened here"}
    assert said["node2"]["changed"] and "ended" in said["node2"]["msg"]
    assert done.stats["artifact_data"]["jobwarden_cleanup"] == {
        "succeeded": True,
        "dry_run": False,
        "jobs": [job],
        "unreachable_hosts": [],
    }


def test_blank_job_never_means_all_of_the_owners_but_their_own_template_does(cluster, declared, launch):
    alices, bobs = serial(cluster, "slurm"), cluster.submit("slurm", "sleep 600", "--hold", user="bob")
    done = launch(declared.template("clean up a job"), job="", owner="alice")
    assert done.status == "failed"
    assert [each["res"]["msg"] for each in done.data("runner_on_failed")] == ["the job id is empty"]
    assert not done.stats["artifact_data"]["jobwarden_cleanup"]["succeeded"]
    assert cluster.queue("slurm")[alices] == "R"

    assert launch(declared.template("clean up all of a user's jobs"), owner="alice").status == "successful"
    assert left(cluster) == set()
    assert cluster.queue("slurm")[bobs] == "PD"


def test_blank_answers_list_every_rank_with_the_default_settings(cluster, declared, launch):
    cluster.start_mpi("slurm", LEAK, nodes=2)
    done = launch(declared.template("list ranks"), job="", deadline="", scheduler="")
    (listed,) = [each["res"]["ranks"] for each in done.data("runner_on_ok") if each["task"] == "List"]
    assert {(row["host"], row["pid"]) for row in listed} == {(rank.host, rank.pid) for rank in ranks(cluster)}


def test_schedules_report_a_leak_in_its_slice_and_end_it_where_enforced(cluster, declared, launch):
    job, leaked = leak(cluster, "slurm", nodes=2)
    assert {rank.host for rank in leaked} == {"node2"}
    reporting, acting = declared.schedules()

    # The first slice is the head and node2. The second is node1, which has to find the head by scheduler_host.
    slices = [launch(reporting, number) for number in (1, 2)]
    assert [done.status for done in slices] == ["successful", "successful"]
    artifacts = [done.stats["artifact_data"]["jobwarden_sweep"] for done in slices]
    assert [(each["dry_run"], each["orphaned_jobs"]) for each in artifacts] == [(True, [job]), (True, [])]
    assert left(cluster) == leaked

    done = launch(acting)
    assert (done.status, left(cluster)) == ("successful", set())
    assert done.stats["changed"].keys() == {"node2"}


# The execution environment


def test_ansible_builder_finds_the_collection_and_what_it_needs(tmp_path):
    built = tarball(tmp_path / "dist")
    (tmp_path / "execution-environment.yml").write_text((ROOT / "execution-environment.yml").read_text())
    run(TOOLS / "ansible-builder", "create", cwd=tmp_path)
    assert (tmp_path / "context/_build/dist" / built.name).exists()

    run(TOOLS / "ansible-galaxy", "collection", "install", "--offline", "--force", "-p", tmp_path / "found", built)
    needs = run(TOOLS / "ansible-builder", "introspect", tmp_path / "found").stdout
    assert "jmespath" in needs and "openssh-clients" in needs
