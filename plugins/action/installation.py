# SPDX-License-Identifier: GPL-3.0-or-later
"""The `installation` task."""

from __future__ import annotations

import base64
import hashlib
import os
import shlex
import sys
import zlib
from collections.abc import Mapping
from typing import Any, ClassVar

from ..module_utils.deploy import installer
from ..module_utils.errors import JobwardenError
from ..plugin_utils import zipapp
from ..plugin_utils.host_action import HostAction, Look

# Each package manager's command, and the packages of Python 3.9 or later that its distributions have, best first.
_PACKAGES = {
    "dnf": ("dnf -y install", "python3.12 python3.11 python39"),
    "zypper": ("zypper --non-interactive install", "python311 python312 python310 python39"),
    "apt-get": ("DEBIAN_FRONTEND=noninteractive apt-get -y install", "python3.11 python3.9"),
}


class ActionModule(HostAction):
    controller_options: ClassVar = ("install_python",)
    options: ClassVar = {**installer.OPTIONS, "install_python": {"type": "bool", "default": False}}

    def work(self, options: Mapping[str, Any]) -> dict[str, Any]:
        if not os.path.isabs(options["prefix"]):
            raise JobwardenError(f"the prefix must be an absolute path, and not {options['prefix']!r}")
        digest = zipapp.once("digest", lambda: hashlib.sha256(_sources()).hexdigest().encode()).decode()
        if options["state"] == "absent":
            look = self.look(options["python"], f"test -e {installer.RECORD}")
            return self._install(options, look, digest) if look.passed else {}
        marker = shlex.quote(f"{options['prefix']}/{installer.HOME}/current/{installer.DIGEST}")
        look = self.look(options["python"], f"grep -qx {digest} {marker}")
        if look.python_tag or not options["install_python"]:
            return self._install(options, look, digest)
        if self.dry_run:
            return {"changed": True, "changes": ["install Python", "install jobwarden"]}
        said = " ".join(self.shell(_install_python()).split())
        look = self.look(options["python"], "false")
        if not look.python_tag:
            raise JobwardenError(f"There is still no Python 3.9 or later as {look.python}: {said[-300:]}")
        result = self._install(options, look, digest)
        return {**result, "changed": True, "changes": ["install Python", *result.get("changes", ())]}

    def _install(self, options: Mapping[str, Any], look: Look, digest: str) -> dict[str, Any]:
        look.require_python()
        arguments = {**{name: options[name] for name in installer.OPTIONS}, "python": look.python, "digest": digest}
        if look.passed or self.dry_run:
            result = self.module(look, arguments)
            if not result.get("needs_archive"):  # it does after damage, or a change of Python or of the commands
                return result
        return self.module(look, {**arguments, "archive": _archive(look)})


def _install_python() -> str:
    """One line of shell that installs the first of the packages that the host's package manager has."""
    branches = [
        f"command -v {manager} >/dev/null; then for name in {packages}; do {install} $name </dev/null && break; done"
        for manager, (install, packages) in _PACKAGES.items()
    ]
    return f"if {'; elif '.join(branches)}; else echo the host has none of {' '.join(_PACKAGES)}; fi"


def _sources() -> bytes:
    return zipapp.once("sources", zipapp.build)


def _archive(look: Look) -> str:
    """Hosts with the controller's version of Python are spared the compiling, which is most of their work."""

    def packed(archive: bytes) -> bytes:
        return base64.b64encode(zlib.compress(archive, 1))

    if look.python_tag == sys.implementation.cache_tag:
        return zipapp.once("packed-bytecode", lambda: packed(installer.compiled(_sources()))).decode()
    return zipapp.once("packed-sources", lambda: packed(_sources())).decode()
