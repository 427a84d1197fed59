"""Rules for every plugin, and for every example of one, held against the options that the code really parses."""

import contextlib
import functools
import importlib
import json
import re
import shlex
from unittest import mock

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.parsing.splitter import parse_kv
from ansible_collections.jobwarden.hpc.plugins.module_utils.cli import front, main
from ansible_collections.jobwarden.hpc.plugins.module_utils.query import compile_query
from ansible_collections.jobwarden.hpc.plugins.plugin_utils import fleet_action, playbook_options

from tests.integration.installing import TOOLS, copy_of_the_tree, run
from tests.lab.cluster import ROOT
from tests.unit.manual import PAGES, blocks

PLUGINS = "ansible_collections.jobwarden.hpc.plugins"
PREFIX = "jobwarden.hpc."
MODULES = sorted(path.stem for path in ROOT.glob("plugins/modules/*.py"))
ROLES = {
    path.parents[1].name: yaml.safe_load(path.read_text())["argument_specs"]["main"]["options"]
    for path in ROOT.glob("roles/*/meta/argument_specs.yml")
}
each_module = pytest.mark.parametrize("module", MODULES)
each_page = pytest.mark.parametrize("page", [str(page.relative_to(ROOT)) for page in PAGES])


@functools.cache
def documentation():
    names = [PREFIX + module for module in MODULES]
    done = run(TOOLS / "ansible-doc", "--json", *names, ANSIBLE_COLLECTIONS_PATH=ROOT / "playbooks/collections")
    return {name.removeprefix(PREFIX): found for name, found in json.loads(done.stdout).items()}


@functools.cache
def parser(module):
    """The arguments that the module, or its action, gives to Ansible's validator."""
    action = None
    with contextlib.suppress(ModuleNotFoundError):
        action = importlib.import_module(f"{PLUGINS}.action.{module}").ActionModule
    if action and issubclass(action, fleet_action.FleetAction):
        return {"argument_spec": action.spec()}
    code = importlib.import_module(f"{PLUGINS}.modules.{module}")
    documented = documentation()[module]["doc"]["options"]
    if not hasattr(code, "main"):  # an action that reads its arguments itself
        return {"argument_spec": documented}
    with mock.patch.object(code, "AnsibleModule", side_effect=SystemExit) as made, pytest.raises(SystemExit):
        code.main()
    rules = {name: rule for name, rule in made.call_args.kwargs.items() if name != "supports_check_mode"}
    spec = rules.get("argument_spec") or made.call_args.args[0]
    controllers = {name: documented[name] for name in getattr(action, "controller_options", ())}
    return {**rules, "argument_spec": {**spec, **controllers}}


def validate(arguments, argument_spec, **rules):
    """A template's value is not known here, so only its name counts."""
    templates = {name for name, value in arguments.items() if "{{" in str(value)}
    spec = {name: {"type": "raw"} if name in templates else option for name, option in argument_spec.items()}
    assert ArgumentSpecValidator(spec, **rules).validate(arguments).error_messages == []


def check_yaml(node):
    """Every task, role and role variable of ours, at any depth. Returns the modules that it met."""
    if isinstance(node, list):
        return {module for each in node for module in check_yaml(each)}
    if not isinstance(node, dict):
        return set()
    met = set()
    if str(node.get("role")).startswith(PREFIX):
        validate({k: v for k, v in node.items() if k != "role"}, ROLES[node["role"].removeprefix(PREFIX)])
    for key, value in node.items():
        name = str(key).removeprefix(PREFIX)
        if name != str(key) and not (ROOT / f"extensions/eda/plugins/event_source/{name}.py").exists():
            validate(value or {}, **parser(name))
            compile_query((value or {}).get("query", "@"))
            met.add(name)
        elif (role := next((role for role in ROLES if name.startswith(f"{role}_")), None)) is not None:
            validate({name: value}, {name: ROLES[role][name]})
        else:
            met |= check_yaml(value)
    return met


def commands(page):
    """The words of each simple command in a page's shell examples."""
    for block in blocks(page, "sh", "bash", "console"):
        for line in block.replace("\\\n", " ").splitlines():
            if re.search(r"\b(jobwarden|ansible-playbook) ", line):
                lexer = shlex.shlex(line.removeprefix("$ "), posix=True, punctuation_chars=True)
                lexer.whitespace_split = True
                words = []
                for word in [*lexer, ";"]:
                    if word and set(word) <= set(lexer.punctuation_chars):
                        yield words
                        words = []
                    elif words or not (word == "sudo" or re.match(r"\w+=", word)):
                        words.append(word)


def check_playbook_call(words):
    (name,) = [word for word in words if re.fullmatch(r"jobwarden\.hpc\.\w+|(playbooks/)?\w+\.yml", word)][-1:]
    playbook = ROOT / "playbooks" / f"{name.removeprefix(PREFIX).removeprefix('playbooks/').removesuffix('.yml')}.yml"
    if name.startswith((PREFIX, "playbooks/")) or playbook.exists():
        known = set(re.findall(r"\w+", playbook.read_text())).union(*ROLES.values(), playbook_options.GENERAL_NAMES)
        for module in re.findall(r"hpc\.(\w+):\n(?:.*\n)*? +from_variables", playbook.read_text()):
            options = importlib.import_module(f"{PLUGINS}.action.{module}").ActionModule.playbook_options()
            known.update(prefix + v for option in options for v in option.variables for prefix in ("", "jobwarden_"))
        for extra in (words[index + 1] for index, word in enumerate(words) if word == "-e"):
            if not extra.startswith("@"):
                assert set(yaml.safe_load(extra) if extra.startswith("{") else parse_kv(extra)) <= known


@each_module
def test_documented_options_are_the_parsed_ones(module):
    def essentials(options):
        return {
            name: (each.get("type", "str"), each.get("default"), set(each.get("choices", ())), each.get("required", 0))
            for name, each in options.items()
        }

    assert essentials(documentation()[module]["doc"]["options"]) == essentials(parser(module)["argument_spec"])


@each_module
def test_examples_use_the_module_with_options_that_it_accepts(module):
    assert module in check_yaml(yaml.safe_load(documentation()[module]["examples"]))


def test_action_group_is_every_module_that_takes_a_scheduler():
    group = yaml.safe_load((ROOT / "meta/runtime.yml").read_text())["action_groups"]["scheduler"]
    assert sorted(group) == [module for module in MODULES if "scheduler" in parser(module)["argument_spec"]]


@each_page
def test_manuals_tasks_and_roles_have_options_that_are_accepted(page):
    for block in blocks(page, "yaml"):
        check_yaml(yaml.safe_load(block))


@each_page
def test_manuals_commands_parse_and_name_real_playbooks_and_variables(page):
    for program, *words in filter(None, commands(page)):
        if program == "ansible-playbook":
            check_playbook_call(words)
        elif program == "jobwarden" and not {"--version", "--help"} & set(words):
            subcommand = front.Parser(f"{page}: {shlex.join(words)}", main.SUBCOMMANDS[words[0]])
            importlib.import_module(f"{PLUGINS}.module_utils.cli.{words[0]}").add_arguments(subcommand)
            subcommand.parse(words[1:])


def test_antsibull_docs_finds_nothing_wrong(tmp_path):
    lint = ["lint-collection-docs", "--plugin-docs", "--validate-collection-refs=self", "--skip-rstcheck"]
    run(TOOLS / "antsibull-docs", *lint, copy_of_the_tree(tmp_path), PATH=f"{TOOLS}:/usr/bin:/bin")
