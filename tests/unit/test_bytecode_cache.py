"""Under Ansible, our code is compiled once and not in every run."""

import subprocess
import sys

from tests.lab.cluster import ROOT

LOADERS = """
import importlib, sys
from ansible.plugins.loader import init_plugin_loader
init_plugin_loader([sys.argv[1]])
for name in ("action.job_cleanup", "module_utils.decide.mpi", "module_utils.node.proc", "modules.recap"):
    print(type(importlib.import_module(f"ansible_collections.jobwarden.hpc.plugins.{name}").__spec__.loader).__name__)
"""


def test_logic_is_loaded_through_pythons_cache_and_plugins_are_left_to_ansible():
    command = [sys.executable, "-c", LOADERS, ROOT / "playbooks/collections"]
    loaders = subprocess.check_output(command, text=True, stdin=subprocess.DEVNULL).split()
    assert [loader == "SourceFileLoader" for loader in loaders] == [False, True, True, False]
