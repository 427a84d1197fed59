"""The code that decides and ends stays readable, and the manual lists its guards as they are."""

import ast
import re

from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.guards import GUARDS

from tests.lab.cluster import ROOT

CORE = [path for package in ("decide", "leftovers") for path in (ROOT / "plugins/module_utils" / package).rglob("*.py")]


def paths(function):
    """McCabe's count, in which each `and`, `or` and comprehension is a branch too."""
    count = 1
    for node in ast.walk(function):
        if isinstance(node, (ast.If, ast.IfExp, ast.For, ast.While, ast.ExceptHandler)):
            count += 1
        elif isinstance(node, ast.BoolOp):
            count += len(node.values) - 1
        elif isinstance(node, ast.comprehension):
            count += 1 + len(node.ifs)
    return count


def test_at_most_one_function_in_twenty_has_more_than_ten_paths():
    trees = {path: ast.parse(path.read_text()) for path in CORE}
    functions = [
        (path, node) for path, tree in trees.items() for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)
    ]
    tangled = [f"{path.name}: {node.name} has {paths(node)}" for path, node in functions if paths(node) > 10]
    assert len(tangled) <= len(functions) / 20, tangled
    assert [path.name for path, tree in trees.items() if not ast.get_docstring(tree)] == []


def test_manual_lists_the_guards_in_their_order_with_their_reasons():
    section = (ROOT / "docs/safety.md").read_text().partition("\n## Guards\n")[2].partition("\n## ")[0]
    listed = re.findall(r"^\| `([^`]+)` \|.*\| ([^|]+) \|$", section, re.MULTILINE)
    assert listed == [(guard.name, re.sub(r"\{.*?}", "...", guard.reason)) for guard in GUARDS]
