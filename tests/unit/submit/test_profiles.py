import json
import shlex

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.cli import ugflags
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import JobwardenError, UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.dialect import Files
from ansible_collections.jobwarden.hpc.plugins.module_utils.submit import policy, profiles, script
from ansible_collections.jobwarden.hpc.plugins.module_utils.submit.sites import SHIPPED

from tests.unit.scripted import ScriptedHead, scripted

NEEDS = {"Juwels": "-Juwels-project p", "Shaheen": "-Shaheen-project p", "SDCluster": "-mem 100"}


@pytest.fixture(autouse=True)
def admins_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(profiles, "DIRECTORY", str(tmp_path))
    monkeypatch.delenv("UGSUBMIT_EMAIL", raising=False)


def ugsubmit(cluster, line):
    """The script and the submit command that these flags give."""
    site = profiles.load(cluster)
    call = ugflags.parse(shlex.split(f"{line} --- prog"), ugflags.FLAGS, site_flags=True)
    dialect = scripted(site.scheduler).dialect()
    job = policy.fit(ugflags.request(call, site), site, dialect.packs)
    text = script.render(job, Files("/run"), dialect)
    return text + " ".join(dialect.command(job, Files("/run"), text).argv)


@pytest.mark.parametrize("cluster", SHIPPED)
def test_every_shipped_profile_takes_a_parallel_job(cluster):
    assert " 16 " in ugsubmit(cluster, f"16 {NEEDS.get(cluster, '')}").partition("&& exec")[2]


@pytest.mark.parametrize(
    ("cluster", "line", "expected"),
    [
        (
            "cekon",
            "10",
            ["salloc --kill-command=TERM --job-name=job --ntasks=10 --nodes=3 --ntasks-per-node=4 /bin/bash"],
        ),
        ("Jureca", "48", ["--nodes=2", "--time=00:30:00", "--partition=batch", "--gres=mem128"]),
        ("Jureca", "31", ["--nodes=2", "--ntasks-per-node=16"]),
        ("Jureca", "24 -Jureca-partition mem512", ["--partition=mem512", "--gres=mem512"]),
        ("Juwels", "48 -Juwels-project p -i", ["salloc", "--partition=devel", "--account=p", "--time=00:30:00"]),
        ("SDCluster", "80 -mem 4000 -i", ["--partition=short", "--mem=4000M"]),
        ("Shaheen", "32 -Shaheen-project p -partition workq", ["--partition=workq", "--time=23:59:00"]),
        ("Hazelhen", "96", ["nodes=2:ppn=24", "aprun -n 96 -N 48 -j 2"]),
        ("Hornet", "30 -queue q", ["nodes=2:ppn=24", "-q q", "aprun -n 30 -N 24 -j 1"]),
        ("NecNehalem", "8", ["nodes=2:nehalem:ppn=4", "-q user"]),
        ("Hawk", "256 -queue q", ["select=2:node_type=rome:ncpus=128:mpiprocs=128", "#PBS -q q"]),
        ("PBSGeneric", "4 -mail-error -mail-start -email a@b", ["-m ba\n", "-M a@b"]),
        ("Jugene", "8 -Jugene-mode SMP", ["bg_size = 2", "job_type = bluegene", "-mode SMP -mapfile TXYZ", "llsubmit"]),
        (
            "Juqueen",
            "32 -scant -scorep -runjobarg '--x y'",
            ["scalasca -analyze -t runjob --np 32", "--x y --envs SCO"],
        ),
        ("moab", "12", ["nodes=3:ppn=4", "msub -l qos=standby", "srun --ntasks 12"]),
        ("slurm", "2 -mail-start -mail-error -email a@b", ["--mail-type=BEGIN,FAIL "]),
        ("slurm", "2 -mail-all -email a@b", ["--mail-type=BEGIN,END,FAIL "]),
        ("slurm", "2 -so '--qos low' -profilePrefix 'perf stat \\'", ["--qos low job.sh", "exec perf stat mpirun"]),
        ("slurm", "2 -walltime unlimited -nppn max", ["--ntasks=2 --output"]),
    ],
)
def test_flags_and_profile_give_the_request(cluster, line, expected):
    submission = ugsubmit(cluster, line)

    assert [words for words in expected if words not in submission] == [], submission


@pytest.mark.parametrize(
    ("cluster", "line", "words"),
    [
        ("cekon", "93", "at most 92 processes, and the job asks for 93"),
        ("cekon", "2 -nppn 5", "at most 4 processes on a node"),
        ("cekon", "0", "at least 1"),
        ("cekon", "4 -nppn", "-nppn needs a value"),
        ("cekon", "4 -fast", "no option -fast"),
        ("cekon", "4 -mail-often", "no option -mail-often"),
        ("cekon", "4 5", "number of processes, then"),
        ("cekon", "4 -mail-end", "needs an address"),
        ("cekon", "4 -walltime 30:00", "ambiguous"),
        ("cekon", "4 -queue a -partition b", "not a and b"),
        ("cekon", "4 -scorep", "for runjob"),
        ("cekon", "4 -Jureca-memory 256", "for the cluster Jureca"),
        ("Jureca", "30 -nppn 24", "no multiple of 24"),
        ("Jureca", "24 -Jureca-memory 256", "partition batch of Jureca takes 128"),
        ("Jureca", "24 -Jureca-colour red", "no parameter 'colour'"),
        ("Jureca", "24 -partition big", "no partition 'big'"),
        ("Jureca", "24 -partition devel -walltime 3h", "at most 02:00:00"),
        ("SDCluster", "720 -mem 1G -i", "interactive job on SDCluster allows at most 8 nodes"),
        ("SDCluster", "80", "needs the option memory"),
    ],
)
def test_request_that_does_not_fit_is_refused(cluster, line, words):
    with pytest.raises(UsageError, match=words):
        ugsubmit(cluster, line)


@pytest.mark.parametrize(
    ("hostname", "shipped", "site"),
    [("jrl03", True, "Jureca"), ("eslogin2", True, "Hornet"), ("cekon", True, ""), ("jrl03", False, "")],
)
def test_host_name_picks_a_shipped_profile_only_for_the_drop_ins(hostname, shipped, site, monkeypatch):
    monkeypatch.setenv("SITE_PLATFORM_NAME", "hornet")
    head = ScriptedHead({})
    head.facts = head.facts._replace(hostname=hostname, settings={"scheduler": "lsf"})

    assert profiles.locate(head, None, None, shipped)[1].name == site


def test_admins_profile_replaces_a_shipped_one_and_a_job_adds_to_its_defaults(tmp_path):
    defaults = {"environment": {"A": "1", "B": "2"}, "scheduler_options": "--qos=a", "memory": "1G"}
    (tmp_path / "Jureca.json").write_text("\ufeff" + json.dumps({"version": 1, "defaults": defaults}))
    request = {"command": "x", "environment": {"B": "3"}, "scheduler_options": "{nodes}", "memory_per_process": "2G"}

    job = policy.fit(request, profiles.load("Jureca"))

    assert (job.environment, job.scheduler_options) == ({"A": "1", "B": "3"}, ("--qos=a", "{nodes}"))
    assert (job.memory, job.memory_per_process, job.queue) == (0, 2048, "")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{", "cannot be read as JSON"),
        ("[]", "not an object"),
        ('{"version": 2}', "version 2"),
        ('{"max_node": 2}', "no field 'max_node'"),
        ('{"max_nodes": 2, "max_nodes": 3}', "max_nodes is given twice"),
        ('{"scheduler": "sge"}', "scheduler: 'sge' is not one of"),
        ('{"defaults": {"walltime": 86400}}', "defaults: walltime: 86400 is a bare number"),
        ('{"defaults": {"key": "k"}}', "belongs to one job"),
        ('{"partitions": {"a": {"max_nodes": "many"}}}', "partitions: a: max_nodes: 'many'"),
    ],
)
def test_wrong_profile_is_refused_with_its_path_and_field(tmp_path, text, words):
    (tmp_path / "ours.json").write_text(text)

    with pytest.raises(JobwardenError, match=f"ours.json.*{words}"):
        profiles.load("ours")


def test_what_a_profile_has_and_no_job_would_get_is_named(tmp_path):
    profile = {
        "host_variables": {"SITE": "a"},
        "parameters": {"memory": "1", "mode": "x"},
        "defaults": {"scheduler_options": "--gres=mem{memroy} --comment={mode}-{nodes}"},
    }
    (tmp_path / "ours.json").write_text(json.dumps(profile))

    hosts, parameter, placeholder = profiles.load("ours").unused

    assert ("host_variables" in hosts, "parameter memory" in parameter, "{memroy}" in placeholder) == (True,) * 3
