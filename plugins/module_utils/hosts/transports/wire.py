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
from collections.abc import Callable
from typing import Any

from ...errors import SetupError
from ...node.handler import MARKER
from .base import Request
from .failures import NO_PYTHON

PACKAGE = __name__.rsplit(".", 3)[0]

# What the handler imports, as a module or as a package with all that is in it.
_NODE_CODE = ("errors", "decide", "node")

USUAL_PYTHON = "/usr/bin/python3"
# RHEL 8 and SLES 15 have 3.6 as python3, and any newer one beside it.
PYTHONS = " ".join(
    f"{directory}/python{version}"
    for directory in ("/usr/bin", "/usr/local/bin")
    for version in ("3", "3.[1-9][0-9]", "3.9")
)
# A Python that is too old leaves before it has read any input, so the next one can have all of it.
_START = (
    "import os, sys; sys.version_info < (3, 9) and ("
    f'os.write(2, (sys.executable + " is older than 3.9" + os.linesep).encode()), os._exit({NO_PYTHON})); '
    "exec(eval(sys.stdin.buffer.readline()))"
)

_SEND_SOURCE = f'\n{MARKER}{{"error":"it has another Python, and was not sent the source"}}\n'.encode()

# The first line of input is this loader. Then come the modules as bytecode and, for another Python, as source. A host
# that needs the source and has not been sent it says so, and gets it with the request again.
_LOADER = """
import builtins, marshal, os, sys, zlib
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import MAGIC_NUMBER
bytecode, source = map(sys.stdin.buffer.read, SIZES)
compiled = MAGIC_NUMBER == MAGIC
if not (compiled or source):
    sys.stdin.buffer.readline()
    os.write(1, SEND_SOURCE)
    source = sys.stdin.buffer.read(int(sys.stdin.buffer.readline()))
modules = marshal.loads(bytecode if compiled else source)
packages = {name.rpartition(".")[0] for name in modules}
def our_import(name, *rest, **named):
    return __import__("jobwarden.node.light_typing" if name == "typing" else name, *rest, **named)
our_builtins = {**vars(builtins), "__import__": our_import}
class Loader:
    def find_spec(self, name, *_):
        return ModuleSpec(name, self, is_package=name in packages) if name in modules else None
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        code = zlib.decompress(modules[module.__name__])
        module.__builtins__ = our_builtins
        if code:
            exec(marshal.loads(code) if compiled else compile(code, module.__name__, "exec"), vars(module))
sys.meta_path.insert(0, Loader())
from jobwarden.node.handler import serve
serve()
os._exit(0)  # every reply has been flushed, and tidying up would cost a tenth of the visit
"""


def command(python: str) -> str:
    """What starts a handler, in any login shell. Unless `python` is a site's own choice, it looks for a usable one."""
    # -I keeps the environment and the working directory from choosing what root runs.
    if python != USUAL_PYTHON and not python.startswith("auto"):
        return f"{python} -I -S -c {shlex.quote(_START)}"
    # In quotes, a pattern is expanded only when its turn comes, which takes a listing of /usr/bin.
    patterns = " ".join(f'"{pattern}"' for pattern in PYTHONS.split())
    search = (
        f"for pattern in {patterns}; do for python in $pattern; do "
        f'if [ -x "$python" ]; then "$python" -I -S -c "$1"; status=$?; '
        f"[ $status = {NO_PYTHON} ] || exit $status; fi; done; done; "
        f"echo none in /usr/bin or /usr/local/bin is 3.9 or later >&2; exit {NO_PYTHON}"
    )
    return f"/bin/sh -c {shlex.quote(search)} jobwarden {shlex.quote(_START)}"


def program(with_source: bool = False) -> bytes:
    """What a handler must be sent before its first request. Most hosts do not need the source."""
    blobs = [_bytecode(), _source() if with_source else b""]
    constants = f"SIZES, MAGIC, SEND_SOURCE = {[list(map(len, blobs)), importlib.util.MAGIC_NUMBER, _SEND_SOURCE]!r}"
    return b"".join([repr(constants + _LOADER).encode(), b"\n", *blobs])


def needs_source(output: bytes) -> bool:
    """Whether a handler has asked for `source` in place of answering."""
    return output.endswith(_SEND_SOURCE)


def source() -> bytes:
    """What a handler that `needs_source` must be sent before its request is repeated."""
    return b"%d\n%b" % (len(_source()), _source())


@functools.cache
def _bytecode() -> bytes:
    return _packed(lambda spec: marshal.dumps(spec.loader.get_code(spec.name)))


@functools.cache
def _source() -> bytes:
    return _packed(lambda spec: spec.loader.get_data(spec.origin.removesuffix("c")))


def _packed(read: Callable[[Any], bytes]) -> bytes:
    modules = {"jobwarden": b""}
    for name in (module for entry in _NODE_CODE for module in _modules(entry)):
        modules[f"jobwarden.{name}"] = read(importlib.util.find_spec(f"{PACKAGE}.{name}"))
    # Each is compressed by itself, since a visit imports only some.
    return marshal.dumps({name: zlib.compress(code, 1) for name, code in modules.items()}, 2)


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
        raise SetupError(host, "its reply was garbled") from None
    if "error" in answer:
        raise SetupError(host, answer["error"])
    return answer["reply"]


def is_answered(output: bytes | bytearray) -> bool:
    start = output.rfind(b"\n" + MARKER.encode())
    return start >= 0 and output.find(b"\n", start + 1) >= 0
