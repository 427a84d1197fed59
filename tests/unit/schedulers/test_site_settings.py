"""Moab, LSF and LoadLeveler under the settings, variables and states that change what their commands do."""

import contextlib
import os
import subprocess

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import SchedulerError
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.fleet import Fleet
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.head import Head
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.cleanup.options import CleanupOptions
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.cleanup.workflow import clean
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.commands import Output
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers import back_end
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.base import Ending, Outcome, State
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.description import describe
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.dialect import Files

from tests.unit.scripted import scripted

MOAB_IDS = ("7", "7[3]", "7[31]", "73", "17", "17[3]", "Moab.7", "Moab.71", "Moab-7")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a shell script on the PATH."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def write(name, body):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)

    return write


def moab_job(attributes):
    (job,) = scripted(
        "moab", {"showq": f'<Data><job JobID="7" User="a" SubmissionTime="1" {attributes}/></Data>'}
    ).jobs()
    return job


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize(("job", "matched"), [("7", "7 7[3] 7[31]"), ("7[3]", "7[3]"), ("Moab.7", "Moab.7")])
def test_moab_cancels_only_the_job_and_its_tasks_where_ids_are_regular_expressions(job, matched, force):
    (command,) = scripted("moab").deletions([job], force)
    kind, _, expression = command.argv[-1].partition(":")

    # Moab's expressions are POSIX's extended ones, which differ from Python's inside brackets.
    found = subprocess.run(["grep", "-Ei", expression], input="\n".join(MOAB_IDS), capture_output=True, text=True)

    assert (kind, found.stdout.split()) == ("x", matched.split())


@pytest.mark.parametrize(
    ("job", "name", "is_refused"),
    [("7", "7", True), ("7", "7[2]", True), ("Moab.7", "moab.7", True), ("7", "77", False), ("7[3]", "7", False)],
)
def test_moab_is_not_given_an_id_that_is_another_jobs_name(job, name, is_refused):
    row = '<job JobID="{}" JobName="{}" User="a" SubmissionTime="1" State="Idle"/>'
    rows = row.format(job, job) + row.format("8", name) + row.format("9", "x")
    moab = scripted("moab", {"showq": f"<Data>{rows}</Data>", "mjobctl": ""})
    with pytest.raises(SchedulerError, match="job 8 has the name") if is_refused else contextlib.nullcontext():
        moab.delete([moab.parse_id(job), moab.parse_id("9")])

    assert ["^9" in line for line in moab.head.asked if "mjobctl" in line] == ([True] if is_refused else [False, True])


@pytest.mark.parametrize(
    ("reply", "hosts"),
    [('<Data><node NODEID="n1"/><node NODEID="n2"/></Data>', ["n1", "n2"]), (Output(1, "", "usage"), ["n1"])],
)
def test_moab_is_asked_for_the_drained_nodes_that_it_may_hide(reply, hosts):
    answers = {"mdiag -n -w nodestate=ALL": reply, "mdiag": '<Data><node NODEID="n1"/></Data>'}

    assert scripted("moab", answers).hosts() == hosts


def test_moab_lists_every_partition_whichever_the_caller_has_chosen(install, monkeypatch):
    rows = '<node NODEID="n1"/><job JobID="7" User="a" SubmissionTime="1" State="Idle"/>'
    for name in ("showq", "mdiag"):
        install(name, f"""[ "$MOABPARTITION" ] && echo '<Data/>' || echo '<Data>{rows}</Data>'""")
    monkeypatch.setenv("MOABPARTITION", "other")
    moab = back_end("moab")(Head())

    assert (len(moab.jobs()), len(moab.history([moab.parse_id("7")])), moab.hosts()) == (1, 1, ["n1"])


@pytest.mark.parametrize(
    ("attributes", "state"),
    [
        ('State="UserHold"', State.HELD),
        ('State="UserHold" MasterHost="n1"', State.RUNNING),
        ('State="BatchHold" CompletionCode="CNCLD"', State.ENDED),
        ('State="Ending" MasterHost="n1"', State.ENDING),
    ],
)
def test_moab_state(attributes, state):
    assert moab_job(attributes).state is state


@pytest.mark.parametrize(
    ("state", "code", "ending"),
    [
        ("Completed", "0", Ending.of(0)),
        ("Completed", "3", Ending.of(3)),
        ("Completed", "-11", Ending(Outcome.FAILED)),
        ("Removed", "CNCLD(271)", Ending(Outcome.CANCELLED)),
        ("Removed", "0", Ending(Outcome.UNKNOWN)),
        ("Vacated", "0", Ending(Outcome.UNKNOWN)),
    ],
)
def test_moab_job_is_a_success_only_if_it_completed(state, code, ending):
    assert moab_job(f'State="{state}" CompletionCode="{code}"').ending == ending


@pytest.mark.parametrize("variable", ["BSUB_QUIET", "BSUB_STDERR"])
def test_lsf_gives_the_id_whatever_the_caller_has_told_bsub(variable, install, monkeypatch, tmp_path):
    install("bsub", f'[ "${variable}" ] || echo "Job <7> is submitted to queue <q>."')
    monkeypatch.setenv(variable, "1")

    accepted = back_end("lsf")(Head()).dialect().submit(describe({"command": "prog"}), Files(str(tmp_path)), "")

    assert accepted.id == "7"


@pytest.mark.parametrize(
    ("level", "admin", "uid", "sees"),
    [(0, "nobody", 1000, True), (4, "nobody", 0, False), (4, "root", 0, True), (4, "root", 1000, False)],
)
def test_lsf_that_keeps_jobs_private_shows_them_all_only_to_its_primary_administrator(level, admin, uid, sees):
    clusters = f"CLUSTER_NAME STATUS MASTER_HOST ADMIN HOSTS SERVERS\nc1   ok   head   {admin}   6   6\n"
    lsf = scripted("lsf", {"bparams -a": f"\tSECURE_JOB_INFO_LEVEL = {level}\n", "lsclusters": clusters})
    lsf.head.facts = lsf.head.facts._replace(uid=uid)

    assert lsf.sees_every_job() is sees


def test_cleanup_does_not_take_a_job_that_is_hidden_from_root_for_one_that_is_over():
    private = {"bparams": "SECURE_JOB_INFO_LEVEL = 4", "lsclusters": "c1 ok head nobody 6 6"}
    lsf = scripted("lsf", {**private, "bjobs": '{"JOBS": 0, "RECORDS": []}', "bhosts": "HOST_NAME"})
    lsf.head.facts = lsf.head.facts._replace(uid=0)

    with pytest.raises(SchedulerError, match="job 7 is not listed, but lsf hides"):
        clean(CleanupOptions(["7"], dry_run=True), lsf, Fleet(lsf.head.transport))


def test_lsf_that_does_not_tell_its_settings_is_not_taken_to_show_every_job():
    with pytest.raises(SchedulerError):
        scripted("lsf", {"bparams": Output(255, "", "LSF is down")}).sees_every_job()


@pytest.mark.parametrize(("status", "state"), [("Running", State.RUNNING), ("Reject Pending", State.PENDING)])
def test_loadleveler_serial_step_has_a_slot_and_a_known_state(status, state):
    fields = f"Job Step Id: h.7.0\nJob Name: x\nOwner: a\nQueue Date: Thu Jan  1 00:01:40 1970\nStatus: {status}"
    listing = f"== Job Step h.7.0 ==\n{fields}\nStep Type: Serial\n\n1 job step(s) in query"

    (job,) = scripted("loadleveler", {"llq": listing}).jobs()

    assert (job.slots, job.state) == (1, state)
