import ast

import pytest
from ansible.release import __version__
from ansible_collections.jobwarden.hpc.plugins.plugin_utils import ansible_internals

from tests.lab.cluster import ROOT

PUBLIC_IN_PYTHON = {"_replace", "_asdict", "_fields", "_field_defaults", "_make"}
CONTROLLER_CODE = [
    path
    for folder in ("action", "filter", "lookup", "plugin_utils")
    for path in (ROOT / "plugins" / folder).glob("*.py")
    if path.name != "ansible_internals.py"
]


def private_uses(source):
    """Underscored attributes of other objects, keyword arguments, and imports from Ansible."""
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "cls", "super()"):
            names = [node.attr]
        elif isinstance(node, ast.keyword):
            names = [node.arg or ""]
        elif isinstance(node, ast.ImportFrom) and (node.module or "").startswith("ansible"):
            names = [*node.module.split("."), *(alias.name for alias in node.names)]
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "hasattr", "setattr"):
            names = [str(getattr(node.args[1], "value", ""))]
        yield from (name for name in names if name[:1] == "_" and name[:2] != "__" and name not in PUBLIC_IN_PYTHON)


def test_only_one_file_reaches_into_ansible():
    assert list(private_uses("self._task._parent; getattr(a, '_b'); from ansible._internal import c")) != []
    assert {path.name: uses for path in CONTROLLER_CODE if (uses := list(private_uses(path.read_text())))} == {}


def test_missing_attribute_names_the_version():
    with pytest.raises(ansible_internals.UnsupportedAnsibleError, match=rf"ansible-core {__version__} .*_subset"):
        ansible_internals.limit_patterns(object())
