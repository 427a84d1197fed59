"""Environments that hold nothing of the checkout. They are made outside the cluster, which has no network."""

import fcntl
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.lab import pythons
from tests.lab.cluster import ROOT

TOOLS = Path(sys.prefix, "bin")
INSTALLS = Path(sys.prefix, "installs")
# Galaxy is not needed for awx.awx: this release of the Ansible community package carries its version 24.6.1.
ANSIBLE_PACKAGE = "ansible==12.3.0"


def run(*command, cwd=None, **env):
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd or "/",
        env={**os.environ, **{name: str(value) for name, value in env.items()}},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"{command}: exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def fresh(name):
    shutil.rmtree(INSTALLS / name, ignore_errors=True)
    (INSTALLS / name).mkdir(parents=True)
    return INSTALLS / name


def oldest_python():
    return pythons.obtain("3.10") or pytest.skip("there is no Python 3.10, nor micromamba or uv to get one")


def environment(path, python, *requirements):
    """Make a virtual environment, or bring it up to date."""
    run(TOOLS / "uv", "venv", "--allow-existing", "--python", python, path)
    run(TOOLS / "uv", "pip", "install", "--upgrade", "--python", path, *requirements)
    return path


def tree(*within):
    """The files that a commit of the working tree would hold."""
    names = run("git", "ls-files", "-coz", "--exclude-standard", "--", *within, cwd=ROOT).stdout.split("\0")
    return {name for name in names if name and os.path.lexists(ROOT / name)}


def assert_whole(installed):
    """An installed collection has all of the product, and nothing that serves only the checkout."""
    found = {str(path.relative_to(installed)) for path in installed.rglob("*") if not path.is_dir()}
    missing = tree("plugins", "roles", "playbooks", "meta", "extensions/eda", ":!playbooks/collections") - found
    assert not missing, missing
    assert not [name for name in found if name.startswith((".", "tests/", "playbooks/collections/"))]


def copy_of_the_tree(destination):
    for name in tree():
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, destination / name, follow_symlinks=False)
    return destination


def repository(destination):
    """The address of a repository that holds the working tree, committed or not."""
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "core.hooksPath=/dev/null"]
    copy_of_the_tree(destination)
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        run(*git, *step, cwd=destination)
    return f"git+file://{destination}"


def tarball(directory, source=ROOT):
    run(TOOLS / "ansible-galaxy", "collection", "build", "--output-path", directory, source)
    (built,) = directory.glob("jobwarden-hpc-*.tar.gz")
    return built


def awx_collection():
    """A collections path that holds awx.awx."""
    path = INSTALLS / ANSIBLE_PACKAGE.replace("==", "-")
    INSTALLS.mkdir(exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            download = fresh("download")
            run(TOOLS / "pip", "download", "--no-deps", "--ignore-requires-python", "-d", download, ANSIBLE_PACKAGE)
            (wheel,) = download.iterdir()
            with zipfile.ZipFile(wheel) as files:
                files.extractall(download, [n for n in files.namelist() if n.startswith("ansible_collections/awx/")])
            wheel.unlink()
            download.rename(path)
    return path
