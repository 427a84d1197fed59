"""Rules that hold for the whole source tree."""

import subprocess

import pytest
import yaml
from ansible_collections.jobwarden.hpc.plugins.module_utils.version import VERSION

from tests.lab import pythons
from tests.lab.cluster import ROOT

IMPORT_ALL = """
import importlib, pathlib, sys
sys.path.insert(0, sys.argv[1])
for path in pathlib.Path(sys.argv[1], "module_utils").rglob("*.py"):
    print(importlib.import_module(".".join(path.relative_to(sys.argv[1]).with_suffix("").parts)).__name__)
"""


@pytest.mark.installs
def test_all_logic_imports_on_python_3_9_with_only_the_standard_library():
    python = pythons.obtain("3.9") or pytest.skip("there is no Python 3.9, nor micromamba or uv to get one")
    imported = subprocess.check_output([python, "-I", "-S", "-B", "-c", IMPORT_ALL, ROOT / "plugins"], text=True)
    assert "module_utils.node.reaper" in imported.split()


def test_collection_and_command_have_one_version():
    assert yaml.safe_load((ROOT / "galaxy.yml").read_text())["version"] == VERSION
