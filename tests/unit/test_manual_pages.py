"""The manual's links lead somewhere, and its lists are those of the code."""

import importlib
import json
import re
import shlex

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.cli import front, main
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import settings

from tests.lab.cluster import ROOT
from tests.unit.manual import PAGES, blocks

PLUGINS = "ansible_collections.jobwarden.hpc.plugins"


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", page.read_text())


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for path, anchor in links(page):
        target = page.parent / (path or page.name)
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_readme_links_to_every_page():
    linked = {ROOT / path for path, _ in links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/*.md")) - linked == set()


def test_table_of_settings_has_each_one_with_its_default():
    rows = re.findall(r"(?m)^\| `(\w+)` \| `([^`]+)` \|", prose(ROOT / "docs/settings.md"))
    assert sorted(rows) == sorted((name, json.dumps(default)) for name, default in settings.DEFAULTS.items())


def test_example_of_a_settings_file_is_accepted():
    (example,) = map(json.loads, blocks("docs/settings.md", "json"))
    assert settings.checked(example, "the example") == example


@pytest.mark.parametrize(
    "module, page", [("job_cleanup", "cleanup.md"), ("orphan_sweep", "sweeping.md"), ("rank_info", "ranks.md")]
)
def test_every_playbook_variable_is_on_its_page_or_among_the_shared_ones(module, page):
    shared = prose(ROOT / "docs/hosts.md").partition("\n## Options\n")[2].partition("\n## ")[0]
    text = prose(ROOT / "docs" / page) + shared
    options = importlib.import_module(f"{PLUGINS}.action.{module}").ActionModule.playbook_options()
    assert [name for option in options for name in option.variables if f"`{name}`" not in text] == []


@pytest.mark.parametrize("page", ["tickets.md", "users.md"])
def test_commands_in_tables_parse(page):
    commands = re.findall(r"`jobwarden ([^`]+)`", prose(ROOT / "docs" / page))
    assert commands
    for name, *words in map(shlex.split, commands):
        parser = front.Parser(f"{page}: {name}", main.SUBCOMMANDS[name])
        importlib.import_module(f"{PLUGINS}.module_utils.cli.{name}").add_arguments(parser)
        parser.parse(words)
