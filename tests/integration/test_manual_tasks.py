"""The tasks in the modules' documentation and in the manual, run as they are written but for the job's id."""

import importlib
import json

import pytest
import yaml

from tests.integration.cleaning import recap, serial
from tests.lab.cluster import ROOT
from tests.unit.manual import blocks

LAB = {"nodes": 2}
MODULES = "ansible_collections.jobwarden.hpc.plugins.modules"
EXAMPLES = {
    **{
        path.stem: importlib.import_module(f"{MODULES}.{path.stem}").EXAMPLES
        for path in sorted(ROOT.glob("plugins/modules/*.py"))
    },
    **{page: blocks(f"docs/{page}", "yaml")[0] for page in ("queue.md", "submitting.md")},
}
# What a reader is meant to have at hand.
FILES = "printf '#!/bin/sh\\n' | tee solve >sample; chmod +x solve sample"
ENTRY = {"msg": "Nothing.", "changed": False, "failed": False, "unreachable": False}
INVENTORY = """[head]
localhost ansible_connection=local ansible_python_interpreter=/usr/bin/python3
[compute]
node[1:2]"""


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_task_succeeds_without_a_warning(cluster, name):
    cluster.write("/etc/jobwarden/settings.json", '{"scheduler": "slurm"}', mode=0o644)
    cluster.write("/var/spool/maui/maui.cfg", "QUEUETIMEWEIGHT 1\n", mode=0o644)
    cluster.run(FILES, user="alice")
    running, brief = serial(cluster, "slurm"), cluster.submit("slurm", "true")
    if name.endswith("_info"):  # a job that waits, for them to report on
        cluster.submit("slurm", "true", "--exclusive", nodes=2)
    written = yaml.safe_load(EXAMPLES[name].replace("1234", running))
    (play,) = written if "hosts" in written[0] else [{"hosts": "head", "gather_facts": False, "tasks": written}]
    play["vars"] = {"submitted": {"jobs": [{"job": brief}]}, "jobwarden_entry": ENTRY}
    cluster.write("/tmp/example.yml", json.dumps([play]))
    inventory = cluster.write("/tmp/hosts.ini", INVENTORY, mode=0o644)

    done = cluster.playbook("/tmp/example.yml", "-i", inventory, user="alice" if "submit" in name else "root")

    assert recap(done.stdout)["localhost"]["ok"] == len(play["tasks"]) + play.get("gather_facts", True)
    assert "[WARNING]" not in done.stderr
