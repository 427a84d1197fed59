import hashlib
import io
import os
import shutil
import subprocess
import sys
import zipfile
from unittest import mock

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.cli.entry import COMMANDS
from ansible_collections.jobwarden.hpc.plugins.module_utils.deploy import installer
from ansible_collections.jobwarden.hpc.plugins.module_utils.module_front import outcome
from ansible_collections.jobwarden.hpc.plugins.module_utils.version import VERSION
from ansible_collections.jobwarden.hpc.plugins.plugin_utils import zipapp

SOURCES = zipapp.build()
ARCHIVE = installer.compiled(SOURCES)


class Host:
    def __init__(self, root):
        self.root, self.prefix, self.site = root, root / "a prefix", root / "site/bin"
        self.site.mkdir(parents=True)

    def ask(self, dry_run=False, archive=ARCHIVE, **changes):
        request = installer.Request(
            present=True,
            prefix=str(self.prefix),
            python=os.path.realpath(sys.executable),
            digest=hashlib.sha256(archive).hexdigest(),
            commands=["jobwarden", "cdel"],
            replace=[],
            files={},
            record=str(self.root / "etc/installed.json"),
        )
        with mock.patch.dict(os.environ, PATH=str(self.site)):
            return outcome(lambda: installer.install(request._replace(**changes), archive, dry_run))

    def run(self, command, *arguments):
        return subprocess.run([self.prefix / "bin" / command, *arguments], capture_output=True, text=True)

    def tree(self):
        return {path: path.is_file() and path.read_bytes() for path in self.root.rglob("*")}


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path / "host")


def edited(name, text):
    """The compiled zipapp with one source replaced."""
    archive = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(ARCHIVE)) as old, zipfile.ZipFile(archive, "w") as new:
        new.writestr(f"jobwarden/{name}", text)
        for entry in old.infolist():
            if not entry.filename.startswith(f"jobwarden/{name}"):
                new.writestr(entry, old.read(entry))
    return archive.getvalue()


def program(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("#!/bin/sh\necho theirs\n")
    path.chmod(0o755)


def test_same_sources_give_the_same_zipapp_wherever_and_whenever_they_were_written(tmp_path):
    logic = shutil.copytree(zipapp.LOGIC, tmp_path / "logic", ignore=shutil.ignore_patterns("__pycache__"))
    (logic / "version.py").touch()
    assert zipapp.build(logic) == SOURCES


def test_every_command_runs_compiled_and_keeps_its_exit_status(host):
    host.ask(archive=SOURCES, commands=list(COMMANDS))
    assert host.run("jobwarden", "--version").stdout == f"jobwarden {VERSION}\n"
    assert host.run("jobwarden", "nonsense").returncode == 2
    assert all(f"usage: {command}" in host.run(command, "--help").stdout for command in COMMANDS)
    archive = host.prefix / "lib/jobwarden/current/jobwarden.pyz"
    assert subprocess.run([archive, "nonsense"], capture_output=True).returncode == 2
    names = zipfile.ZipFile(archive).namelist()
    assert {"jobwarden/errors.py", "jobwarden/errors.pyc", "jmespath/parser.pyc"} <= set(names)
    assert any(name.startswith("jmespath/LICENSE") for name in names)


def test_plan_changes_nothing_and_is_empty_once_applied(host):
    before = host.tree()
    files = {str(host.root / "etc/settings.json"): "{}\n"}
    planned = host.ask(dry_run=True, files=files)
    assert (planned["changed"], host.tree()) == (True, before)
    assert "{}\n" in [diff.get("after") for diff in planned["diff"]]
    assert host.ask(files=files) == planned
    assert host.ask(dry_run=True, files=files) == {"changed": False, "changes": [], "diff": []}


@pytest.mark.parametrize("part", ["bin/cdel", "lib/jobwarden/current/jobwarden.pyz", "lib/jobwarden/current"])
def test_missing_part_is_repaired(host, part):
    host.ask()
    (host.prefix / part).unlink()
    assert host.ask()["changes"]
    assert host.run("cdel", "--help").returncode == 0


def test_upgrade_leaves_a_running_commands_release_alone_and_only_old_ones_are_pruned(host):
    releases = []
    for version in "1234":
        host.ask(archive=edited("version.py", f"VERSION = '{version}'"))
        releases.append((host.prefix / "lib/jobwarden/current").resolve())
        assert host.run("jobwarden", "--version").stdout == f"jobwarden {version}\n"
    assert [release.exists() for release in releases] == [False, True, True, True]
    assert subprocess.check_output([releases[2] / "run", "--version"]) == b"jobwarden 3\n"


def test_release_that_cannot_start_is_never_switched_to(host):
    host.ask()
    before = host.tree()
    assert "missing" in host.ask(archive=edited("cli/cdel.py", "import missing"))["msg"]
    assert host.tree() == before


@pytest.mark.parametrize("place", ["a prefix/bin/cdel", "site/bin/cdel", "a prefix/share/man/man1/cdel.1"])
def test_anothers_command_is_neither_overwritten_nor_shadowed_unless_asked_and_comes_back(host, place):
    program(host.root / place)
    before = host.tree()
    assert f"{place} is not jobwarden's" in host.ask()["msg"]
    assert host.tree() == before
    host.ask(replace=["cdel"])
    assert "usage: cdel" in host.run("cdel", "--help").stdout
    host.ask(present=False)
    assert host.tree() == before


def test_command_that_took_our_place_survives_removal(host):
    host.ask()
    (host.prefix / "bin/cdel").unlink()
    program(host.prefix / "bin/cdel")
    host.ask(present=False)
    assert host.run("cdel").stdout == "theirs\n"


def test_what_the_inventory_drops_is_removed_and_what_an_admin_wrote_is_kept(host):
    ours, theirs = host.root / "etc/ours.json", host.root / "etc/theirs.json"
    host.ask(files={str(ours): "{}"})
    theirs.write_text("by hand")
    assert "not written by this role" in host.ask(files={str(theirs): "{}"})["msg"]
    host.ask(commands=["jobwarden"], prefix=str(host.root / "opt"))
    assert (ours.exists(), theirs.read_text()) == (False, "by hand")
    assert [path for path in host.prefix.rglob("*") if not path.is_dir()] == []
    assert os.listdir(host.root / "opt/bin") == ["jobwarden"]


def test_record_from_a_later_version_is_refused(host):
    (host.root / "etc").mkdir()
    (host.root / "etc/installed.json").write_text('{"version": 2}')
    assert "later jobwarden" in host.ask()["msg"]
