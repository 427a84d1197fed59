"""The awx role against a stand-in for AWX's API, and what it declares run by ansible-runner, as AWX would."""

import contextlib
import json
import subprocess
import threading

import pytest
import yaml

from tests.integration import awx_stand_in
from tests.integration.awx_launches import EVENT_LIMIT, Launcher, first_steps, with_prompts
from tests.integration.cleaning import LEAK, leak, left, ranks, recap, serial
from tests.integration.installing import TOOLS, awx_collection, run, tarball
from tests.lab.cluster import ROOT
from tests.unit.manual import blocks

LAB = {"nodes": 2, "schedulers": "slurm"}
TRIAL = "[compute]\nnode[1:2]\n[trial]\nnode2\n[trial:vars]\njobwarden_enforce=true\n"
INVENTORY, PLAYBOOK, _, ADDITIONS = blocks("docs/awx.md", "yaml")
RRULE = "DTSTART:20240101T000000Z RRULE:FREQ=MINUTELY;INTERVAL=15"


class Awx:
    """The stand-in with the manual's inventory, and the manual's playbook to declare things in it."""

    def __init__(self, server, directory):
        self.api, self.directory = server.api, directory
        self.env = {
            "CONTROLLER_HOST": f"http://127.0.0.1:{server.server_port}",
            "CONTROLLER_OAUTH_TOKEN": awx_stand_in.TOKEN,
            "ANSIBLE_COLLECTIONS_PATH": f"{ROOT}/playbooks/collections:{awx_collection()}",
            "ANSIBLE_PIPELINING": "true",
            "no_proxy": "127.0.0.1",
        }
        for name, members in yaml.safe_load(INVENTORY).items():
            group = self.api.add("groups", {"name": name})
            for host, variables in members["hosts"].items():
                self.api.add("hosts", {"name": host, "group": group["id"], "variables": variables or {}})
        self.api.after_each_change = self.note_dangers
        self.dangers = []

    def note_dangers(self):
        """The role may be interrupted after any request, and a schedule may fire between two."""
        for workflow in self.api.find("workflow_job_templates"):
            first = [
                self.api.rows.get(step.get("unified_job_template"), {}) for step in first_steps(self.api, workflow)
            ]
            self.dangers += ["a cleanup needs no approval" for each in first if each.get("job_type") == "run"]
        self.dangers += [f"a sweep acts on {limit or 'every host'}" for limit in self.enforced()]

    def declare(self, *options, inventory="", **variables):
        """The number of tasks that changed something."""
        playbook, hosts = self.directory / "awx.yml", self.directory / "hosts.ini"
        playbook.write_text(PLAYBOOK)
        hosts.write_text(inventory)
        extra = json.dumps({"awx_sweep_slices": 2, **variables})
        done = run(TOOLS / "ansible-playbook", playbook, "-i", hosts, "-e", extra, *options, **self.env)
        return recap(done.stdout)["localhost"]["changed"]

    def template(self, name, kind="job_templates"):
        (found,) = self.api.find(kind, name=f"jobwarden: {name}")
        return found

    def scheduled(self):
        """What each schedule that is switched on launches."""
        schedules = self.api.find("schedules", enabled=True)
        return [with_prompts(self.api.rows[row["unified_job_template"]], row) for row in schedules]

    def enforced(self):
        return [each["limit"] for each in self.scheduled() if each["job_type"] == "run"]

    def as_version_0_1_0_left_it(self, job_type, trial=None, enabled=True):
        prompts = dict.fromkeys(awx_stand_in.PROMPTS.values(), True)
        fields = {"playbook": "playbooks/sweep_orphans.yml", "organization": 1, "job_slice_count": 1, **prompts}
        sweep = self.api.add("job_templates", {"name": "jobwarden: sweep", "job_type": job_type, **fields})
        schedule = {"unified_job_template": sweep["id"], "rrule": RRULE}
        self.api.add("schedules", {"name": "jobwarden: sweep all hosts", **schedule, "enabled": enabled or bool(trial)})
        if trial:
            acting = {"job_type": "run", "limit": trial, "job_slice_count": 1, "enabled": enabled}
            self.api.add("schedules", {"name": "jobwarden: sweep enforced hosts", **schedule, **acting})
        return schedule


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
    """With the manual's additions, and node2 enforced but not node1. It is an upgrade of such a trial."""
    with serving(tmp_path_factory.mktemp("awx")) as awx:
        schedule = awx.as_version_0_1_0_left_it("check", trial="node2")
        awx.api.add("schedules", {"name": "the site's own", **schedule, "job_type": "run", "limit": "node2"})
        awx.declare(inventory=TRIAL, awx_sweep_variables={"min_age": 0}, **yaml.safe_load(ADDITIONS))
        yield awx


@pytest.fixture(scope="module")
def launch(lab, declared):
    return Launcher(lab, declared.api)


# The role


def test_host_with_the_name_of_a_group_is_refused_as_awx_does(awx):
    with pytest.raises(awx_stand_in.Refused, match="A Group with that name"):
        awx.api.add("hosts", {"name": "head"})


def test_upgraded_trial_acts_on_its_hosts_alone_at_every_moment_and_whatever_is_unticked(declared):
    assert set(declared.dangers) == {"a sweep acts on node2"}
    assert declared.enforced() == ["node2"]
    names = {
        row["name"] for row in declared.api.find("schedules", unified_job_template=declared.template("sweep")["id"])
    }
    assert names == {"jobwarden: sweep all hosts", "the site's own"}

    anything = {"job_type": "run", "limit": "all"}
    assert with_prompts(declared.template("sweep"), anything)["job_type"] == "check"
    assert with_prompts(declared.template("check a cleanup"), anything)["job_type"] == "check"
    assert with_prompts(declared.template("sweep and end orphans"), anything)["limit"] == "node2"
    steps = declared.api.find("workflow_job_template_nodes")
    assert not [
        row
        for row in steps + declared.api.find("schedules", name="jobwarden: sweep enforced hosts")
        if row.keys() & awx_stand_in.PROMPTS.keys()
    ]


def test_upgrade_does_not_switch_on_a_sweep_that_was_switched_off(awx):
    awx.as_version_0_1_0_left_it("run", enabled=False)
    awx.declare(jobwarden_enforce=True)
    assert (awx.dangers, awx.scheduled()) == ([], [])
    assert awx.template("sweep and end orphans")["limit"] == ""


@pytest.mark.slow
def test_role_follows_each_change_of_mind_and_then_changes_nothing(awx):
    additions = yaml.safe_load(ADDITIONS)
    assert awx.declare("--check", inventory=TRIAL, **additions) > 0
    assert awx.api.find("job_templates") == []

    awx.as_version_0_1_0_left_it("check", trial="node2", enabled=False)
    awx.declare(inventory=TRIAL, **additions)
    assert awx.dangers == []
    awx.template("sweep enforced hosts", "schedules")["enabled"] = True
    assert awx.declare(inventory=TRIAL, **additions) == 0
    assert awx.enforced() == ["node2"]

    awx.declare(inventory="[compute]\nnode1\n[fragile]\ndb jobwarden_enforce=false\n[all:vars]\njobwarden_enforce=true")
    assert awx.enforced() == ["!db"]
    assert awx.api.find("workflow_job_templates") == awx.api.find("notification_templates") == []
    awx.declare(inventory=TRIAL, jobwarden_enforce=True)
    assert [(each["job_type"], each["limit"], each["job_slice_count"]) for each in awx.scheduled()] == [("run", "", 2)]
    awx.declare(inventory="[all:vars]\nstate=absent")
    assert [each["job_type"] for each in awx.scheduled()] == ["check"]
    assert len(awx.api.find("job_templates")) == 4


def test_surveys_ask_for_text_and_take_no_blank_for_what_selects_jobs(declared):
    def questions(name):
        template = declared.template(name)
        assert template["survey_enabled"] and template["job_slice_count"] == 1
        assert not (template["ask_variables_on_launch"] or template["ask_limit_on_launch"])
        return [(each["variable"], each["type"], each["required"], each["min"]) for each in template["survey"]["spec"]]

    assert questions("clean up a job") == [("job", "text", True, 1), ("owner", "text", False, 0)]
    assert questions("clean up all of a user's jobs") == [("owner", "text", True, 1)]
    assert questions("clean up my job") == [("job", "text", True, 1)]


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


def test_approver_sees_the_whole_check_and_only_then_is_the_job_cleaned_and_logged(cluster, declared, launch):
    workers = "for number in {1..15}; do (exec -a worker$number sleep 600) & done"
    job = cluster.start_mpi("slurm", LEAK, nodes=2, before=workers)
    before = ranks(cluster)
    steps = launch.workflow(
        declared.template("clean up a job, with approval", "workflow_job_templates"), job=job, owner=""
    )

    check, approval = next(steps), next(steps)
    assert (check.status, approval["timeout"], ranks(cluster)) == ("successful", 3600, before)
    table = [line for line in check.output.splitlines() if " worker" in line]
    assert len(table) == 15 and len("".join(table)) > EVENT_LIMIT
    assert check.artifacts["jobwarden_cleanup"]["reason"] in check.output

    (done,) = steps
    assert (done.status, left(cluster)) == ("successful", set())
    said = {
        each["host"]: each["res"] for each in done.data("runner_on_ok") if each["task"] == "What happened on each host"
    }
    assert said["node2"]["changed"] and "ended" in said["node2"]["msg"]
    artifact = done.artifacts["jobwarden_cleanup"]
    assert (artifact["succeeded"], artifact["dry_run"], artifact["unreachable_hosts"]) == (True, False, [])
    assert launch.notifications(done) == []
    logged = json.loads(cluster.run("tail -1 /var/log/jobwarden/audit.jsonl").stdout)
    assert (logged["awx_user"], str(logged["awx_job"])) == ("admin", str(done.number))


def test_workflow_with_a_blank_job_is_refused_but_the_template_for_all_jobs_is_not(cluster, declared, launch):
    alices, bobs = serial(cluster, "slurm"), cluster.submit("slurm", "sleep 600", "--hold", user="bob")
    done = launch.as_step(declared.template("clean up a job"), {"owner": "alice"})
    assert (done.status, cluster.queue("slurm")[alices]) == ("failed", "R")
    ((subject, _),) = launch.notifications(done)
    assert subject.startswith("jobwarden: clean up a job failed: ") and "all_jobs" in subject

    assert launch.by_hand(declared.template("clean up all of a user's jobs"), owner="alice").status == "successful"
    assert left(cluster) == set()
    assert cluster.queue("slurm")[bobs] == "PD"


def test_user_cleans_her_own_job_and_nobody_elses(cluster, declared, launch):
    job, template = serial(cluster, "slurm"), declared.template("clean up my job")
    refused = [
        launch.by_hand(template, "bob", job=job, owner="alice"),
        launch.by_hand(template, "2001", job=job),
        launch.run(template, {"job": job, "awx_user_name": "alice", "awx_job_launch_type": "workflow"}),
        launch.run(template, {"job": job, "owner": "alice", "awx_user_name": "bob", "awx_job_launch_type": "relaunch"}),
    ]
    assert ([done.status for done in refused], cluster.queue("slurm")[job]) == (["failed"] * 4, "R")
    assert (launch.by_hand(template, "alice", job=job).status, left(cluster)) == ("successful", set())


def test_id_in_an_artifact_is_the_same_id_in_the_next_step(cluster, declared, launch):
    job = cluster.submit("slurm", "sleep 600", "--hold", "--array=1-2")
    check = launch.by_hand(declared.template("clean up a job"), prompts={"job_type": "check"}, job=f"{job}_1")
    joined = json.dumps({"scheduler": "slurm", "job": "{{ jobwarden_cleanup.jobs | join(' ') }}"})
    done = launch.as_step({**declared.template("clean up a job"), "extra_vars": joined}, {}, check.artifacts)
    assert (done.status, cluster.queue("slurm")) == ("successful", {f"{job}_2": "PD"})


def test_blank_answer_lists_every_rank(cluster, declared, launch):
    cluster.start_mpi("slurm", LEAK, nodes=2)
    done = launch.by_hand(declared.template("list ranks"), job="")
    (listed,) = [each["res"]["ranks"] for each in done.data("runner_on_ok") if each["task"] == "List"]
    assert {(row["host"], row["pid"]) for row in listed} == {(rank.host, rank.pid) for rank in ranks(cluster)}


def test_schedules_tell_of_a_leak_in_its_slice_and_end_it_where_enforced(cluster, declared, launch):
    job, leaked = leak(cluster, "slurm", nodes=2)
    assert {rank.host for rank in leaked} == {"node2"}

    # The first slice is the head and node2. The second is node1, which has to find the head by scheduler_host.
    reporting = declared.template("sweep all hosts", "schedules")
    found, clean = (launch.by_schedule(reporting, number) for number in (1, 2))
    assert (found.status, clean.status, left(cluster)) == ("failed", "successful", leaked)
    artifacts = [done.artifacts["jobwarden_sweep"] for done in (found, clean)]
    assert [(each["dry_run"], len(each["orphaned_jobs"])) for each in artifacts] == [(True, 1), (True, 0)]
    ((subject, body),) = launch.notifications(found)
    assert all(job in text and "node2" in text for text in (subject, body))
    assert launch.notifications(clean) == []

    done = launch.by_schedule(declared.template("sweep enforced hosts", "schedules"))
    assert (done.status, left(cluster)) == ("successful", set())
    assert done.stats["changed"].keys() == {"node2"}
    signals = cluster.jobwarden("history", "--job", job)["entries"]
    assert {row["by"] for row in signals} == {f"AWX job {done.number} (schedule jobwarden: sweep enforced hosts)"}
    sightings = map(json.loads, cluster.file("/var/log/jobwarden/leaks.jsonl").read_text().splitlines())
    assert [entry["ended"] for entry in sightings if entry["job"] == job] == [False, True]


def test_notification_for_a_webhook_is_json_whatever_the_reason():
    text = (ROOT / "roles/awx/files/notification.json").read_text()
    reason = 'a "quoted" \\ reason'
    job = {"name": "sweep", "status": "failed", "artifacts": {"jobwarden_sweep": {"reason": reason}}}
    assert json.loads(awx_stand_in.render(text, {"job": job, "url": "/jobs/1"}))["reason"] == reason


# The execution environment


def test_ansible_builder_finds_the_collection_and_what_it_needs(tmp_path):
    built = tarball(tmp_path / "dist")
    (tmp_path / "execution-environment.yml").write_text((ROOT / "execution-environment.yml").read_text())
    run(TOOLS / "ansible-builder", "create", cwd=tmp_path)
    assert (tmp_path / "context/_build/dist" / built.name).exists()

    run(TOOLS / "ansible-galaxy", "collection", "install", "--offline", "--force", "-p", tmp_path / "found", built)
    needs = run(TOOLS / "ansible-builder", "introspect", tmp_path / "found").stdout
    assert "jmespath" in needs and "openssh-clients" in needs
