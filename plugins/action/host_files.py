# SPDX-License-Identifier: GPL-3.0-or-later
"""The `host_files` task."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ansible.utils.display import Display

from ..module_utils.deploy import files
from ..plugin_utils.host_action import HostAction


class ActionModule(HostAction):
    options: ClassVar = files.OPTIONS

    def work(self, options: Mapping[str, Any]) -> dict[str, Any]:
        wanted = [files.Wanted(**file) for file in options["files"]]
        look = self.look(options["python"], files.shell_test(wanted, options["command"], options["mounted"]))
        arguments = {name: options[name] for name in files.OPTIONS}
        result = {"python": look.python} if look.passed else self.module(look, arguments)
        for advice in result.get("advice", ()):
            Display().warning(advice)
        return result if result.get("failed") else {**result, "names": self.names(look)}
