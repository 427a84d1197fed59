"""Ansible's own rules for a collection, held against the tarball that users get."""

import sys

from tests.integration.installing import TOOLS, run, tarball
from tests.lab.cluster import ROOT

# The other tests of ansible-test first download pip from Ansible's own server, or need shellcheck or PowerShell.
OFFLINE = [
    *("action-plugin-docs", "compile", "empty-init", "ignores", "line-endings", "no-assert", "no-get-exception"),
    *("no-illegal-filenames", "no-smart-quotes", "replace-urlopen", "shebang", "symlinks", "use-argspec-type-path"),
    "use-compat-six",
]


def test_ansible_test_finds_nothing_wrong(tmp_path):
    collection = tmp_path / "ansible_collections/jobwarden/hpc"
    collection.mkdir(parents=True)
    run("tar", "-xf", tarball(tmp_path), "-C", collection)
    chosen = [f"--test={name}" for name in OFFLINE]
    python = "--python={}.{}".format(*sys.version_info)
    done = run(TOOLS / "ansible-test", "sanity", "--local", python, *chosen, cwd=collection, HOME=tmp_path)
    assert all(f'Running sanity test "{name}"' in done.stdout + done.stderr for name in OFFLINE)


def test_every_module_has_the_licence_line_that_validate_modules_wants():
    lacking = [
        path.name
        for path in ROOT.glob("plugins/modules/*.py")
        if "GNU General Public License v3.0" not in "".join(path.read_text().splitlines()[:20])
    ]
    assert lacking == []
