# SPDX-License-Identifier: GPL-3.0-or-later
class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  python:
    description:
      - The absolute path of the host's Python, 3.9 or later. The module runs in it.
      - V(auto) takes C(/usr/bin/python3) if that will do, or else a C(python3.N) in C(/usr/bin) or C(/usr/local/bin),
        or else C(ansible_python_interpreter). So the module works where Ansible's own do not.
    type: str
    default: auto
attributes:
  diff_mode:
    support: full
"""
