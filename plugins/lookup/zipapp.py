# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# ruff: noqa: E402
"""The `zipapp` lookup."""

from __future__ import annotations

DOCUMENTATION = r"""
name: zipapp
short_description: Build the jobwarden command as one file
version_added: 0.1.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - Packs the collection's command line and the controller's jmespath into a Python zip application.
  - The same sources always give the same bytes. The file lasts until the playbook ends.
requirements:
  - jmespath
"""

EXAMPLES = r"""
- name: Put the command into a node image
  ansible.builtin.copy:
    src: "{{ lookup('jobwarden.hpc.zipapp').path }}"
    dest: /srv/images/compute/opt/jobwarden.pyz
    mode: "0644"
"""

RETURN = r"""
_raw:
  description: One dictionary, with the file's C(path) on the controller and its C(sha256).
  type: list
  elements: dict
"""

import hashlib
import os
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..module_utils.errors import JobwardenError
from ..plugin_utils import zipapp


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[Any], variables: Any = None, **options: Any) -> list[dict[str, str]]:
        try:
            archive = zipapp.build()
        except JobwardenError as error:
            raise AnsibleLookupError(str(error)) from None
        digest = hashlib.sha256(archive).hexdigest()
        path = Path(constants.DEFAULT_LOCAL_TMP, f"jobwarden-{digest}.pyz")
        draft = path.with_suffix(f".{os.getpid()}")  # another fork may be copying it
        draft.write_bytes(archive)
        draft.replace(path)
        return [{"path": str(path), "sha256": digest}]
