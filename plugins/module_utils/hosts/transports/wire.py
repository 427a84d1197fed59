# SPDX-License-Identifier: GPL-3.0-or-later
"""What passes between us and a handler that runs at the far end of a command's standard streams."""

from __future__ import annotations

import functools
import importlib.util
import json
import marshal
import os
import shlex
import zlib
from importlib.machinery import SourceFileLoader
from typing import Any

from ...errors import HostError
from ...node.handler import MARKER
from .base import Request

PACKAGE = __name__.rsplit(".", 3)[0]

# What the handler imports, as a module or as a package with all that is in it.
_NODE_CODE = ("errors", "decide", "node")

# The first line of input is this loader. Then come the modules as bytecode and, for another Python, as source.
_LOADER = """
import marshal, os, sys, zlib
if sys.version_info < (3, 9):
    sys.exit("%s is Python %d.%d, and jobwarden needs 3.9 or later" % (sys.executable, *sys.version_info[:2]))
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import MAGIC_NUMBER
bytecode, source = map(sys.stdin.buffer.read, SIZES)
compiled = MAGIC_NUMBER == MAGIC
modules = marshal.loads(zlib.decompress(bytecode if compiled else source))
packages = {name.rpartition(".")[0] for name in modules}
class Loader:
    def find_spec(self, name, *_):
        return ModuleSpec(name, self, is_package=name in packages) if name in modules else None
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        code = modules[module.__name__]
        exec(marshal.loads(code) if compiled and code else compile(code, module.__name__, "exec"), vars(module))
sys.meta_path.insert(0, Loader())
from jobwarden.node.handler import serve
serve()
os._exit(0)  # every reply has been flushed, and tidying up would cost a tenth of the visit
"""


def command(python: str) -> str:
    """For any login shell. -I keeps the environment and the working directory from choosing what root runs."""
    return f"{python} -I -S -c {shlex.quote('import sys; exec(eval(sys.stdin.buffer.readline()))')}"


@functools.cache
def program() -> bytes:
    """What a handler must be sent before its first request."""
    sources, bytecode = {"jobwarden": b""}, {"jobwarden": b""}
    for name in (module for entry in _NODE_CODE for module in _modules(entry)):
        spec: Any = importlib.util.find_spec(f"{PACKAGE}.{name}")
        sources[f"jobwarden.{name}"] = spec.loader.get_data(spec.origin.removesuffix("c"))
        # Ansible's loader compiles afresh each time, where Python's own would use its cache.
        loader = SourceFileLoader(spec.name, spec.origin) if os.path.isfile(spec.origin) else spec.loader
        bytecode[f"jobwarden.{name}"] = marshal.dumps(loader.get_code(spec.name))
    blobs = [zlib.compress(marshal.dumps(modules, 2), 1) for modules in (bytecode, sources)]
    first_line = f"SIZES, MAGIC = {list(map(len, blobs))}, {importlib.util.MAGIC_NUMBER!r}{_LOADER}"
    return b"".join([repr(first_line).encode(), b"\n", *blobs])


def _modules(name: str) -> list[str]:
    spec: Any = importlib.util.find_spec(f"{PACKAGE}.{name}")
    if not spec.submodule_search_locations:
        return [name]
    directory = os.path.dirname(spec.origin)
    if os.path.isdir(directory):
        entries = os.listdir(directory)
    else:  # in a zipapp
        import pkgutil

        entries = [found.name for found in pkgutil.iter_modules([directory])]
    inside = sorted({entry.removesuffix(".py") for entry in entries if entry.removesuffix(".py").isidentifier()})
    return [name, *(module for entry in inside if not entry.startswith("__") for module in _modules(f"{name}.{entry}"))]


def encode(request: Request) -> bytes:
    return json.dumps(request, separators=(",", ":")).encode() + b"\n"


def decode(host: str, output: bytes) -> Any:
    """The reply in a handler's output, which `is_answered`."""
    line = output.rpartition(b"\n" + MARKER.encode())[2].partition(b"\n")[0]
    try:
        answer = json.loads(line)
    except ValueError:
        raise HostError(host, "its reply was garbled") from None
    if "error" in answer:
        raise HostError(host, answer["error"])
    return answer["reply"]


def is_answered(output: bytes | bytearray) -> bool:
    start = output.rfind(b"\n" + MARKER.encode())
    return start >= 0 and output.find(b"\n", start + 1) >= 0


def complaint(status: int | None, stderr: bytes) -> str:
    """Why a handler gave no reply."""
    said = stderr.decode(errors="replace").strip().splitlines()[-1:]
    if status == 127:
        return f"it has no Python there ({''.join(said)})"
    return said[0].strip()[:300] if said else f"the connection closed without a reply (exit status {status})"
