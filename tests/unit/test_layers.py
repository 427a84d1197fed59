"""The packages of module_utils are layers: each imports only from those before it, so none is in a cycle."""

import ast
import graphlib

import pytest

from tests.lab.cluster import ROOT

LOGIC = ROOT / "plugins/module_utils"
LAYERS = [
    *("version", "errors", "decide", "node", "text", "hostlist", "query", "module_front", "hosts", "schedulers"),
    "leftovers",
]
# The features come after the layers, and the command line after them.
LAST = "cli"
PARTS = sorted({path.relative_to(LOGIC).with_suffix("").parts[0] for path in LOGIC.rglob("*.py")})


def imports_of(part):
    """The other packages and top-level modules that one of them imports, anywhere in its files."""
    found = set()
    for path in [*LOGIC.glob(f"{part}.py"), *LOGIC.glob(f"{part}/**/*.py")]:
        depth = len(path.relative_to(LOGIC).parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == depth:
                found.update([node.module.split(".")[0]] if node.module else [name.name for name in node.names])
    return found - {part}


IMPORTS = {part: imports_of(part) for part in PARTS}


@pytest.mark.parametrize("layer", LAYERS)
def test_layer_imports_only_from_those_below_it(layer):
    assert IMPORTS[layer] <= set(LAYERS[: LAYERS.index(layer)])


def test_decide_imports_nothing_else_of_ours_and_nodes_are_sent_all_that_they_import():
    assert IMPORTS["decide"] == set()
    assert IMPORTS["node"] == {"errors", "decide"}


def test_no_package_is_in_a_cycle_and_none_imports_the_command_line():
    assert list(graphlib.TopologicalSorter(IMPORTS).static_order())
    assert [part for part in PARTS if LAST in IMPORTS[part]] == []


def test_decide_reads_nothing_from_the_host():
    pure = {"__future__", "bisect", "collections", "enum", "fnmatch", "ipaddress", "math", "re", "typing"}
    used = set()
    for path in LOGIC.glob("decide/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                used.update(name.name for name in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                used.add(node.module.split(".")[0])
    assert used <= pure
