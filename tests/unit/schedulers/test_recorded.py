"""The back ends on what real OpenPBS, Torque, Maui and volclava replied. tests/lab/record.py made the recordings."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import SchedulerError, UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.resolver import HostState
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.commands import Output
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers import lsf
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.base import (
    NEVER_SATISFIED,
    Ending,
    Outcome,
    State,
)
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.description import describe
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.dialect import Files

from tests.unit.scripted import scripted

DIRECTORY = Path(__file__).resolve().parents[2] / "recorded"
LISTING = {"pbs": "qstat -f -w -t", "torque": "qstat -x -t"}


class Server:
    def __init__(self, name):
        self.name = name
        recording = json.loads(
            (DIRECTORY / f"{ {'pbs': 'openpbs', 'lsf': 'volclava'}.get(name, name) }.json").read_text()
        )
        self.ids = recording["jobs"]
        self.replies = {
            command: Output(reply["status"], "".join(reply["stdout"]), reply["stderr"])
            for command, reply in recording["replies"].items()
        }

    def scheduler(self, **changes):
        """The back end. Each of `changes` is a command's name and a function that edits its replies."""
        replies = {"qstat -f -w -t -x": self.replies.get("history with an unknown id"), **self.replies}
        for command, reply in self.replies.items():
            if edit := changes.get(command.split()[0]):
                replies[command] = reply._replace(stdout=edit(reply.stdout))
        return scripted(self.name, replies)

    def rows(self, kind):
        scheduler = self.scheduler()
        selectors = [scheduler.parse_id(self.ids[kind])]
        return scheduler.jobs(selectors) or scheduler.history(selectors)


@pytest.fixture(params=LISTING)
def server(request):
    return Server(request.param)


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("running", {"state": State.RUNNING, "slots": 4, "time_limit": 3600, "restarts": 0, "notified": True}),
        ("requeued", {"state": State.PENDING, "restarts": 1, "hosts": (), "started": None, "ending": None}),
        ("requeued and deleted", {"state": State.ENDED, "restarts": 1, "ending": Ending(Outcome.CANCELLED)}),
        ("large", {"state": State.PENDING, "slots": 24}),
        ("held array", {"state": State.HELD}),
        ("dependent", {"after_ok": ("0",), "after": ("6",)}),
        ("odd", {"state": State.PENDING, "owner": "alice"}),
        ("failed", {"ending": Ending.of(3)}),
        ("out of time", {"ending": Ending(Outcome.TIMEOUT)}),
    ],
)
def test_job_is_read(server, kind, fields):
    rows = server.rows(kind)

    assert len(rows) == (2 if "array" in kind else 1)
    assert [{field: getattr(row, field) for field in fields} for row in rows] == [fields] * len(rows)


def test_runs_have_their_hosts_and_times(server):
    (running,), (failed,) = server.rows("running"), server.rows("failed")

    assert set(running.hosts) == {"node1", "node2"}
    assert running.submitted <= running.started <= failed.started <= failed.ended < running.submitted + 600


@pytest.mark.parametrize("share", [0.3, 0.6, 0.99])
def test_torque_listing_that_is_cut_short_is_refused(share):
    with pytest.raises(SchedulerError, match="cut short"):
        Server("torque").scheduler(qstat=lambda text: text[: int(len(text) * share)]).jobs()


def test_hidden_listing_is_not_taken_for_an_empty_queue(server):
    answers = {"qstat -B": "hidden server", LISTING[server.name]: "hidden listing", "qstat 0": "hidden job"}
    scheduler = scripted(server.name, {command: server.replies[label] for command, label in answers.items()})
    scheduler.head.facts = scheduler.head.facts._replace(uid=0, hostname="node1")

    assert (scheduler.jobs(), scheduler.sees_every_job()) == ([], False)
    with pytest.raises(SchedulerError, match="hides job 0"):
        scheduler.jobs([scheduler.parse_id("0")])


def test_notice_is_the_queues_kill_delay_or_the_default(server):
    (job,) = server.rows("running")

    assert server.scheduler().notice([job]) == 60
    assert server.scheduler().notice([job._replace(queue="other")]) == {"pbs": 10, "torque": 2}[server.name]


def test_torque_jobs_own_kill_delay_outranks_the_queues():
    own = "<user_kill_delay>7</user_kill_delay></Job>"
    scheduler = Server("torque").scheduler(qstat=lambda text: text.replace("</Job>", own, 1))
    first, second, *_ = scheduler.jobs()

    assert (scheduler.notice([first]), scheduler.notice([first, second])) == (7, 60)


def test_torque_alias_names_this_server():
    def with_alias(text):
        return text.replace("0.head", "0.tom").replace("    scheduling", "    job_suffix_alias = tom\n    scheduling")

    scheduler = Server("torque").scheduler(qstat=with_alias)

    assert [job.id for job in scheduler.jobs([scheduler.parse_id("0.tom")])] == ["0.tom"]
    assert scheduler.cluster_names() == ["head", "tom"]


def test_node_that_is_down_is_told_from_one_that_is_offline(server):
    def with_states(text):
        return (
            text.replace("free", "down,offline", 1)
            .replace("state = free", "state = offline")
            .replace(">free", ">offline")
        )

    nodes = server.scheduler(pbsnodes=with_states).nodes()

    assert [(node.name, node.hostname, node.state) for node in nodes] == [
        ("node1", "", HostState.DOWN),
        ("node2", "", HostState.UP),
    ]


def test_torque_numa_board_is_on_its_machine_and_a_machine_with_such_a_name_is_not_a_board():
    def with_boards(text):
        return text.replace("<name>node1<", "<name>node1-0<").replace("node2", "rack-2")

    nodes = Server("torque").scheduler(pbsnodes=with_boards).nodes()

    assert [(node.name, node.hostname) for node in nodes] == [("node1-0", "node1"), ("rack-2", "")]


def test_torque_drains_every_board_of_a_machine():
    def with_boards(text):
        return (
            text.replace("<name>node1<", "<name>node1-0<")
            .replace("<name>node2<", "<name>node1-1<")
            .replace("node2", "node1")
        )

    scheduler = Server("torque").scheduler(pbsnodes=with_boards)
    scheduler.head.answers["pbsnodes -o"] = ""

    scheduler.drain(["node1-0"], "stuck")

    assert scheduler.head.asked[-1] == "pbsnodes -o -N stuck node1-0 node1-1"


def options(scheduler, **request):
    job = describe({"command": "prog", **request})
    return [" ".join(option) for option in scheduler.dialect().options(job, Files("/run"))]


@pytest.mark.parametrize(
    ("name", "request_", "option"),
    [
        ("torque", {"processes": 4}, "-l nodes=1:ppn=4"),
        ("torque", {"processes": 40}, "-l nodes=2:ppn=20"),
        ("torque", {"processes": 3, "constraint": "fast"}, "-l nodes=1:fast:ppn=3"),
        ("torque", {"after": ["4", "0"]}, "-W depend=afterany:0"),
        ("pbs", {"array": "3"}, "-J 3-4:2"),
        ("pbs", {"constraint": "fast:arch=linux"}, "-l select=1:fast=True:arch=linux:ncpus=1:mpiprocs=1"),
    ],
)
def test_request_is_put_so_that_the_server_can_meet_it(name, request_, option):
    assert option in options(Server(name).scheduler(), **request_)


@pytest.mark.parametrize(
    ("name", "request_", "words"),
    [
        ("torque", {"processes": 65}, "65 processes evenly over its 2 nodes"),
        ("torque", {"processes": 40, "constraint": "fast"}, "nodes with fast"),
        ("torque", {"after_ok": "4"}, "ended without success"),
        ("lsf", {"array": "0-2"}, "index 0"),
    ],
)
def test_request_that_would_never_start_or_would_be_misread_is_refused(name, request_, words):
    with pytest.raises(UsageError, match=words):
        options(Server(name).scheduler(), **request_)


@pytest.mark.parametrize("settings", ["SERVERHOST head\n", "#JOBNODEMATCHPOLICY EXACTNODE\n"])
def test_one_process_a_node_is_refused_where_maui_would_pack_them(settings):
    scheduler = Server("torque").scheduler()
    scheduler.head.installed = lambda *programs: set(programs)
    scheduler.head.read = lambda *_: [None, settings]

    with pytest.raises(UsageError, match="EXACTNODE"):
        options(scheduler, processes=2, per_node=1)
    settings += "JOBNODEMATCHPOLICY EXACTNODE\n"
    assert "-l nodes=2:ppn=1" in options(scheduler, processes=2, per_node=1)


@pytest.mark.parametrize(("hosts", "status"), [("a\nb\n", 0), ("a\na\n", 1)])
def test_torque_job_that_was_packed_stops_before_its_command(hosts, status, tmp_path):
    (tmp_path / "hosts").write_text(hosts)
    (line,) = scripted("torque").dialect().preamble(describe({"command": "prog", "processes": 2, "per_node": 1}))

    done = subprocess.run(["bash", "-c", line], env={"PBS_NODEFILE": tmp_path / "hosts"}, capture_output=True)

    assert done.returncode == status


def test_pbs_job_gets_the_submitters_variables_exactly_and_keeps_its_own(monkeypatch):
    awkward = "x=1, 'a' \"b\" \\ $c\n\udcff"
    monkeypatch.setenv("NOTE", awkward)
    monkeypatch.setenv("TMPDIR", "/login")
    dialect, job = scripted("pbs").dialect(), describe({"command": "prog", "scheduler_options": "-h -v A=1"})
    command = dialect.command(job, Files("/run"), "")
    script = "\n".join([*dialect.preamble(job), 'printf %s "$NOTE$TMPDIR"'])

    printed = subprocess.check_output(["/bin/bash", "-c", script], env={**command.env, "TMPDIR": "/job"})

    assert os.fsdecode(printed) == awkward + "/job"
    assert command.argv == ["qsub", "-v", "JOBWARDEN_ENVIRONMENT,A=1", "-h", "job.sh"]


def lsf_with(answers, **fields):
    record = {"JOBID": "1", "JOB_NAME": "x", "STAT": "PSUSP", "USER": "root", **fields}
    return scripted("lsf", {"bjobs": json.dumps({"JOBS": 1, "RECORDS": [record]}), **answers})


def test_lsf_restarts_come_from_the_event_log_which_is_read_once():
    log = Server("lsf").replies["bhist"]
    scheduler = lsf_with({"bhist": log})

    (job,), _ = (scheduler.jobs([scheduler.parse_id("1")]) for _ in range(2))

    assert lsf.parse_restarts(log.stdout) == {"1": 1, "2[1]": 0, "2[2]": 0}
    assert (job.restarts, scheduler.lists_every_host(job), scheduler.head.asked.count("bhist -l 1")) == (1, True, 1)


def test_lsf_job_with_no_event_log_may_have_run_anywhere():
    scheduler = lsf_with({})

    assert not scheduler.lists_every_host(*scheduler.jobs([scheduler.parse_id("1")]))


def test_lsf_notice_kill_and_hosts():
    replies = Server("lsf").replies
    answers = {"bparams": replies["bparams -l"], "bkill": replies["bkill of an array"], "bhosts": replies["bhosts -w"]}
    scheduler = lsf_with(answers, JOBID="2", STAT="RUN")

    assert scheduler.notice(scheduler.jobs()) == 10
    assert "in progress" in scheduler.delete([scheduler.parse_id("2")]).words
    assert scheduler.hosts() == ["head", "node1", "node2"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"DEPENDENCY": "ended(7) && done(8[1])"}, (("7",), ("8[1]",), "")),
        ({"DEPENDENCY": "done(7) || done(8)"}, ((), (), "")),
        ({"PEND_REASON": "Dependency condition invalid or never satisfied;"}, ((), (), NEVER_SATISFIED)),
    ],
)
def test_lsf_dependencies(fields, expected):
    (job,) = lsf_with({}, **fields).jobs()

    assert (job.after, job.after_ok, job.reason) == expected


@pytest.mark.parametrize("name", ["pbs", "torque", "moab", "lsf", "loadleveler"])
def test_back_end_that_was_never_run_says_so_and_is_not_proven(name):
    scheduler = scripted(name)

    assert scheduler.proven == (name in LISTING) == ("never been run" not in " ".join(scheduler.head.notes))
