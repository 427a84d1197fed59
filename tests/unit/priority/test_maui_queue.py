"""Torque's and PBS's listings as Maui reads them, from stand-ins for their commands."""

import json
import os

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.priority.maui.pbs import megabytes

from tests.lab import maui_queue
from tests.lab.cluster import ROOT

POLICY = """QUEUETIMEWEIGHT 0
NODEWEIGHT 1
PROCWEIGHT 1
MEMWEIGHT 1
PEWEIGHT 1
WALLTIMEWEIGHT 1
GROUPWEIGHT 1
ACCOUNTWEIGHT 1
QOSWEIGHT 1
USERCFG[alice] QLIST=high
USERCFG[bob] QDEF=low ADEF=home
GROUPCFG[chem] PRIORITY=3
ACCOUNTCFG[grant] PRIORITY=40
ACCOUNTCFG[home] PRIORITY=20
QOSCFG[high] PRIORITY=500
QOSCFG[low] PRIORITY=-7
"""


def torque_job(number, owner, state, resources, more=""):
    times = "<ctime>1700000000</ctime><qtime>1700000000</qtime><etime>1700000600</etime>"
    names = f"<Job_Id>{number}.head</Job_Id><Job_Name>solve</Job_Name><Job_Owner>{owner}@head</Job_Owner>"
    listed = "".join(f"<{name}>{value}</{name}>" for name, value in resources.items())
    return f"<Job>{names}<job_state>{state}</job_state>{times}<Resource_List>{listed}</Resource_List>{more}</Job>"


def pbs_job(number, owner, state, resources, more=""):
    date = "Tue Nov 14 22:13:20 2023"
    own = {"Job_Name": "solve", "Job_Owner": f"{owner}@head", "job_state": state, "ctime": date, "qtime": date}
    fields = {**own, **{f"Resource_List.{name}": value for name, value in resources.items()}}
    return f"Job Id: {number}.head\n" + "".join(f"    {name} = {value}\n" for name, value in fields.items()) + more


TORQUE_NODE = "<Node><name>n</name><np>8</np><status>totmem=20971520kb,physmem=16777216kb,ncpus=8</status></Node>"
PBS_NODE = "n\n     resources_available.mem = 16777216kb\n     resources_available.ncpus = 8\n\n"
SERVERS = {
    "torque": (
        "<Data>"
        + torque_job(
            *(1, "alice", "Q", {"nodes": "2:ppn=4:fast", "mem": "32gb", "walltime": "01:00:00"}),
            "<egroup>chem</egroup><Account_Name>grant</Account_Name><x>QOS:high</x>",
        )
        + torque_job(2, "bob", "Q", {"nodes": "n1:ppn=2+1", "pmem": "100mb"})
        + "".join(torque_job(number, "bob", state, {}) for number, state in ((3, "H"), (4, "W"), (5, "R")))
        + "</Data>",
        f"<Data>{TORQUE_NODE * 4}</Data>",
    ),
    "pbs": (
        pbs_job(
            *(1, "alice", "Q", {"select": "2:ncpus=4:mem=16gb", "qos": "high", "walltime": "01:00:00"}),
            "    egroup = chem\n    Account_Name = grant\n",
        )
        + pbs_job(2, "bob", "Q", {"select": "ncpus=2:mem=200mb+1:mem=100mb"})
        + "".join(pbs_job(number, "bob", state, {}) for number, state in ((3, "H"), (4, "W"), (5, "R"))),
        PBS_NODE * 4,
    ),
}


@pytest.fixture(params=SERVERS)
def server(request, tmp_path, monkeypatch):
    for program, reply in zip(("qstat", "pbsnodes"), SERVERS[request.param]):
        (tmp_path / program).write_text(f"#!/bin/sh\ncat <<'END'\n{reply}\nEND\n")
        (tmp_path / program).chmod(0o755)
    (tmp_path / "maui.cfg").write_text(POLICY)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("MAUIHOMEDIR", str(tmp_path))
    return request.param


def test_requests_credentials_and_defaults_become_parts(priority, server):
    result = priority("--scheduler", server, "--json").result
    names = ("nodes", "procs", "memory", "proc_equivalents", "walltime", "account_priority", "qos_priority")
    parts = {job["id"]: [job["parts"][name] for name in names] for job in result["jobs"]}
    nodes = 2 if server == "pbs" else 0  # Maui counts none for a Torque job that names a host
    assert parts == {"1.head": [2, 8, 32768, 16, 3600, 40, 500], "2.head": [nodes, 3, 300, 3, 8_639_999, 20, -7]}
    assert result["jobs"][1]["parts"]["group_priority"] == 3
    assert [job["id"] for job in result["ineligible"]] == ["3.head", "4.head"]


def test_a_job_is_found_by_its_number(priority, server):
    assert "Job 2.head (place 1) is ahead of job 1.head" in priority("--scheduler", server, "--explain", 1, 2).out


@pytest.mark.parametrize(("text", "size"), [("2gb", 2048), ("4096", 4), ("10b", 1), ("1mw", 8), ("0kb", 0), ("", 0)])
def test_sizes_are_read_as_maui_reads_them(text, size):
    assert megabytes(text) == size


@pytest.mark.parametrize("rules", maui_queue.RULES)
def test_recorded_queue_has_the_names_and_numbers_that_maui_gave_it(priority, rules, tmp_path, monkeypatch):
    replies = json.loads((ROOT / "tests/recorded/maui.json").read_text())["replies"]
    for command in ("qstat -x -t", "pbsnodes -x"):
        program = tmp_path / command.split()[0]
        program.write_text(f"#!/bin/sh\ncat <<'END'\n{''.join(replies[command]['stdout'])}\nEND\n")
        program.chmod(0o755)
    (tmp_path / "maui.cfg").write_text(maui_queue.POLICY + maui_queue.RULES[rules])
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    real = maui_queue.rows("".join(replies[f"diagnose -p, {rules}"]["stdout"]))

    ours = priority("--scheduler", "torque", "--config", tmp_path / "maui.cfg", "--format", "diagnose").out

    assert len(real) > 20
    assert maui_queue.rows(ours) == real
