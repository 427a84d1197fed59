"""The settings that the tools role would write, which are all that a node's epilog knows of an inventory."""

import base64
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import yaml
from ansible_collections.jobwarden.hpc.plugins.module_utils.deploy import aliases
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import settings

ROOT = Path(__file__).parents[3]
INVENTORY = """
[compute]
node1.a.org
node2.a.org ansible_host=10.0.0.2 exempt_users=alice
node3.a.org

[fragile]
db ansible_host=node3 jobwarden_enforce=false
10.0.0.2 exempt_users=bob
node1.ipmi.a.org jobwarden_enforce=false
"""


def settings_by_host(tmp_path, inventory, **extra):
    role = ROOT / "roles/tools"
    before_installing = yaml.safe_load((role / "tasks/main.yml").read_text())[:-1]
    show = {"debug": {"msg": "SETTINGS {{ inventory_hostname }} {{ _tools_files.values() | first | b64encode }} "}}
    files = [str(role / name / "main.yml") for name in ("defaults", "vars")]
    play = {"hosts": "compute", "vars_files": files, "tasks": [*before_installing, show]}
    said = run_play(tmp_path, play, inventory, extra)
    return {host: json.loads(base64.b64decode(text)) for host, text in re.findall(r"SETTINGS (\S+) (\S+)", said)}


def run_play(tmp_path, play, inventory, extra):
    (tmp_path / "play.yml").write_text(json.dumps([{**play, "gather_facts": False}]))
    (tmp_path / "hosts.ini").write_text(inventory)
    given = json.dumps(extra)
    done = subprocess.run(
        [sys.executable, "-m", "ansible", "playbook", "-i", "hosts.ini", "-c", "local", "-e", given, "play.yml"],
        cwd=tmp_path,
        env={**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(ROOT / "playbooks/collections")},
        input="",
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_node_gets_the_protections_of_every_entry_that_is_the_same_machine(tmp_path):
    written = settings_by_host(tmp_path, INVENTORY)
    assert {host: (each.get("enforce"), sorted(each.get("exempt_users", ()))) for host, each in written.items()} == {
        "node1.a.org": (None, []),
        "node2.a.org": (None, ["alice", "bob"]),
        "node3.a.org": (False, []),
    }


def test_awx_limit_spares_what_the_inventory_protects_whatever_was_typed_and_in_every_slice(tmp_path):
    role = ROOT / "roles/awx"
    inventory = """
[compute]
node1 jobwarden_enforce=false
node2
[fragile]
db ansible_host=10.0.0.2 enforce=false
"""
    files = [str(role / name / "main.yml") for name in ("defaults", "vars")]
    play = {"hosts": "localhost", "vars_files": files, "tasks": [{"debug": {"msg": "LIMIT {{ _awx_limit }} "}}]}
    said = run_play(tmp_path, play, inventory, {"jobwarden_enforce": True, "awx_sweep_slices": 2})
    assert "LIMIT !node1,!db,!10.0.0.2 " in said


def test_login_group_is_written_down_for_the_timer(tmp_path):
    inventory = """
[compute]
node1
[doors]
node1
door ansible_host=10.0.0.9
[all:vars]
jobwarden_login_group=doors
"""
    written = settings_by_host(tmp_path, inventory, tools_settings={"login_hosts": ["viz"]})
    assert written["node1"]["login_hosts"] == ["viz", "node1", "door", "10.0.0.9"]


def test_node_gets_the_protections_of_an_entry_that_only_a_name_server_ties_to_it(monkeypatch):
    known = {"db.a.org": ["10.1.0.3"], "web.a.org": ["10.1.0.4"], "fd00::3": ["fd00::3"], "gone": []}
    monkeypatch.setattr(aliases.head_operations, "addresses", lambda names: {name: known[name] for name in names})
    monkeypatch.setattr(aliases.proc, "addresses", lambda: ["10.1.0.3", "fd00" + "3".zfill(28)])
    groups = [
        {"addresses": ["gone", "db.a.org"], "protections": {"enforce": False}},
        {"addresses": ["web.a.org"], "protections": {"exempt_users": ["bob"]}},
        {"addresses": ["fd00::3"], "protections": {"exempt_users": ["carol"]}},
        {"addresses": ["adds nothing, so is not looked up"], "protections": {"exempt_users": ["alice"]}},
    ]
    files = aliases.with_protections({settings.PATH: '{"exempt_users": ["alice"]}'}, groups)
    assert json.loads(files[settings.PATH]) == {"enforce": False, "exempt_users": ["alice", "carol"]}
