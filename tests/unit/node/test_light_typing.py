"""The code that is sent to a node means the same there, though it gets a stand-in for `typing`."""

import subprocess
import sys

from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.transports import wire

from tests.lab.cluster import ROOT

LOGIC = ROOT / "plugins/module_utils"
MODULES = sorted(
    ".".join(path.relative_to(LOGIC).with_suffix("").parts)
    for package in ("decide", "node")
    for path in (LOGIC / package).rglob("[a-z]*.py")
)
DESCRIBE = """
import importlib, re, sys
for name in MODULES:
    module = importlib.import_module(f"{PACKAGE}.{name}")
    for record in vars(module).values():
        if isinstance(record, type) and hasattr(record, "_fields") and record.__module__ == module.__name__:
            members = [each for each in dir(record) if each not in ("__orig_bases__", "__annotate_func__")]
            defaults = re.sub(" at 0x[0-9a-f]+", "", repr(record._field_defaults))
            print(name, record.__name__, record._fields, defaults, members)
print("typing" in sys.modules, flush=True)
"""


def described(package):
    return f"PACKAGE, MODULES = {package!r}, {MODULES}{DESCRIBE}"


def test_every_record_is_the_one_that_typing_makes(monkeypatch):
    monkeypatch.setattr(wire, "_LOADER", wire._LOADER.replace("\nserve()\n", f"\n{described('jobwarden')}"))
    *sent, has_typing = subprocess.check_output(
        wire.command(sys.executable), shell=True, input=wire.program()
    ).splitlines()
    *imported, _ = subprocess.check_output([sys.executable, "-c", described(wire.PACKAGE)]).splitlines()
    assert has_typing == b"False"
    assert len(sent) > 40
    assert sent == imported
