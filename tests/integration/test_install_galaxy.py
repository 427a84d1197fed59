"""The tarball under the oldest ansible-core, and a git install under the newest. Playbooks are called by name."""

import json
import re
from typing import NamedTuple

import pytest
import yaml
from ansible.constants import DOCUMENTABLE_PLUGINS

from tests.integration.awx_launches import extra_vars
from tests.integration.cleaning import LEAK, leak, left, ranks, recap
from tests.integration.installing import (
    INSTALLS,
    assert_whole,
    environment,
    fresh,
    oldest_python,
    repository,
    run,
    tarball,
)
from tests.lab import pythons
from tests.lab.cluster import ROOT, Cluster, wait_until
from tests.unit.manual import blocks

OLDEST = yaml.safe_load((ROOT / "meta/runtime.yml").read_text())["requires_ansible"].removeprefix(">=")
# How to find each Python, the ansible-core for it, and what to install the collection from.
CORES = {
    "oldest": (oldest_python, f"ansible-core~={OLDEST}", tarball),
    "newest": (pythons.newest, "ansible-core", repository),
}
# recap ends the first three. Any playbook that has no test of its own here must run with no variables.
TESTED = {
    *("cleanup_job", "list_ranks", "sweep_orphans", "recap"),
    *("cleanup_own_job", "end_leftovers", "submit_job", "deploy"),
}
VARIABLES = "[all:vars]\nansible_python_interpreter=/usr/bin/python3\nansible_pipelining=true\n"
INVENTORY = "[head]\nmaster ansible_host=head\n[compute]\nnode[1:2]\n" + VARIABLES


class Controller(NamedTuple):
    cluster: Cluster
    env: dict

    def run(self, *command, check=True):
        return self.cluster.run(command, env=self.env, check=check)

    def play(self, playbook, *options, check=True):
        name = playbook if playbook.startswith("/") else f"jobwarden.hpc.{playbook}"
        done = self.run("ansible-playbook", "-i", "/tmp/hosts.ini", name, *options, check=check)
        # 2.16 warns of the task that it makes itself to validate a role's arguments.
        assert not re.search(r"WARNING\]: (?!Using a mapping for `action`)", done.stderr), done.stderr
        return done

    def report(self, playbook, *options):
        self.cluster.file("/tmp/report.json").unlink(missing_ok=True)
        self.play(playbook, "-e", "report=/tmp/report.json", *options)
        return json.loads(self.cluster.file("/tmp/report.json").read_text())


def homes():
    return [find_python().parents[1] for find_python, _, _ in CORES.values()]


@pytest.fixture(scope="module")
def lab(needs_root):
    with Cluster(2, binds=homes(), schedulers="slurm") as cluster:
        cluster.write("/tmp/hosts.ini", INVENTORY, mode=0o644)
        yield cluster


@pytest.fixture(scope="module", params=CORES)
def installation(request, tmp_path_factory):
    find_python, core, source = CORES[request.param]
    needs = core, "-r", ROOT / "meta/requirements.txt"
    # Compiled here, since the cluster sees it read-only.
    path = environment(INSTALLS / request.param, find_python(), "--compile-bytecode", *needs)
    collections = fresh(f"{request.param}-collections")
    env = {"PATH": f"{path}/bin:/usr/bin:/bin", "ANSIBLE_COLLECTIONS_PATH": str(collections), "NO_COLOR": "1"}
    run("ansible-galaxy", "collection", "install", "--offline", source(tmp_path_factory.mktemp("source")), **env)
    assert_whole(collections / "ansible_collections/jobwarden/hpc")
    return env


@pytest.fixture
def controller(cluster, installation):
    return Controller(cluster, installation)


def test_ranks_are_listed_and_the_job_is_cleaned_up(controller, cluster):
    job = cluster.start_mpi("slurm", LEAK, nodes=2)
    listed = controller.report("list_ranks", "-e", f"job={job}")["ranks"]
    assert {(row["host"], row["pid"]) for row in listed} == {(rank.host, rank.pid) for rank in ranks(cluster)}

    answers = cluster.write("/tmp/answers.yml", extra_vars({}, {"job": job, "owner": "", "grace": ""}))
    done = controller.play("cleanup_job", "-e", f"@{answers}", "-u", "carol", "--become")
    assert left(cluster) == set()
    assert recap(done.stdout)["node2"]["changed"] == 1


def test_sweep_ends_a_leak(controller, cluster):
    job, _ = leak(cluster, "slurm", nodes=2)
    assert controller.report("sweep_orphans", "-e", "min_age=0 html=/tmp/sweep.html")["orphaned_jobs"] == [job]
    assert left(cluster) == set()


def test_id_that_yaml_made_a_number_fails_the_playbook(controller):
    done = controller.play("cleanup_job", "-e", "{job: 1234_5}", check=False)
    assert done.returncode != 0
    assert "Quote it" in done.stdout


def test_imports_variables_count_unless_omitted_or_undefined_and_the_inventorys_owner_never_does(controller, cluster):
    job = cluster.submit("slurm", "true", "--hold")

    def play(**variables):
        importer = [{"import_playbook": "jobwarden.hpc.cleanup_job", "vars": variables}]
        return controller.play(cluster.write("/tmp/site.yml", json.dumps(importer)), check=False)

    with cluster.temporary("/tmp/group_vars/all.yml", "owner: bob", mode=0o644):
        assert "job is set, but has no value" in play(job="{{ mistyped }}", owner="alice").stdout
        assert cluster.queue("slurm") == {job: "PD"}
        assert play(job=job, grace="{{ omit }}").returncode == 0
    assert cluster.queue("slurm") == {}


def test_person_in_awx_cleans_her_own_job(controller, cluster):
    job = cluster.submit("slurm", "true", "--hold")
    controller.play("cleanup_own_job", "-e", f"job={job} awx_user_name=alice awx_job_launch_type=manual")
    assert cluster.queue("slurm") == {}


def test_later_item_of_a_loop_still_reaches_the_nodes(controller, cluster):
    job, _ = leak(cluster, "slurm", nodes=2)
    ended = [{"jobs": [id], "owner": owner, "hosts": ["node2"]} for id, owner in (("999", "bob"), (job, "alice"))]
    controller.play("end_leftovers", "-e", json.dumps({"ended": ended}))
    assert left(cluster) == set()


def test_submitted_job_is_found_and_cleaned_up_by_the_manuals_example(controller, cluster):
    job = controller.report("submit_job", "-e", "owner=alice command='sleep 600'")["job"]
    wait_until(lambda: cluster.processes("alice", "^sleep 600"), f"job {job} to run")
    (example,) = blocks("docs/installing.md", "yaml")
    # Only the action group's default can overrule this, and without it the tasks fail.
    with cluster.temporary("/etc/jobwarden/settings.json", '{"scheduler": "lsf"}', mode=0o644):
        controller.play(cluster.write("/tmp/example.yml", example))
    assert left(cluster) == set()


@pytest.mark.parametrize("playbook", sorted({path.stem for path in ROOT.glob("playbooks/*.yml")} - TESTED))
def test_other_playbook_runs(controller, cluster, playbook):
    cluster.submit("slurm", "true", "--begin=now+1hour")
    assert any(counts["ok"] for counts in recap(controller.play(playbook).stdout).values())


def test_every_info_module_answers_a_query(controller, cluster):
    names = [path.stem for path in ROOT.glob("plugins/modules/*_info.py")]
    check = {"register": "found", "failed_when": "found.query_result != [found.version, 'asked']"}
    required = {"node_info": {"host": "node1"}}
    tasks = [
        {f"jobwarden.hpc.{name}": {"query": "[version, 'asked']", **required.get(name, {})}, **check} for name in names
    ]
    play = cluster.write("/tmp/play.yml", json.dumps([{"hosts": "head", "gather_facts": False, "tasks": tasks}]))
    assert recap(controller.play(play).stdout)["master"]["ok"] == len(names)


def test_deploy_installs_a_command_that_runs(controller):
    # A cluster of its own, since what it installs would outlast the test.
    with Cluster(1, binds=homes(), schedulers="slurm") as cluster:
        cluster.write("/tmp/hosts.ini", "[head]\nnode1\n[compute]\nnode1\n" + VARIABLES, mode=0o644)
        controller._replace(cluster=cluster).play("deploy", "-e", "scheduler=slurm")
        assert cluster.run(["/usr/local/bin/jobwarden", "jobs", "--query", "jobs"], "node1").stdout == "[]\n"


def test_ansible_doc_renders_every_plugin_and_role(controller):
    kinds = {kind: f"plugins/{kind}/*.py" for kind in DOCUMENTABLE_PLUGINS if any(ROOT.glob(f"plugins/{kind}/*.py"))}
    for kind, pattern in {**kinds, "module": "plugins/modules/*.py", "role": "roles/*"}.items():
        names = [f"jobwarden.hpc.{path.stem}" for path in ROOT.glob(pattern)]
        done = controller.run("ansible-doc", "-t", kind, *names)
        assert set(re.findall(r"(?m)^> .*?(jobwarden\.hpc\.\w+)", done.stdout.lower())) == set(names)
