"""Slips of the keyboard and inventories written for something else, against the options of the real playbooks."""

import importlib

import pytest
import yaml
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import UsageError
from ansible_collections.jobwarden.hpc.plugins.plugin_utils.playbook_options import DRY_RUN, Sources, choose

from tests.lab.cluster import ROOT

CLEANUP, SWEEP, SUBMIT, PRIORITY, RANKS = "job_cleanup", "orphan_sweep", "job_submit", "priority_info", "rank_info"
EVERY = (CLEANUP, SWEEP, SUBMIT, PRIORITY, RANKS)


def action(module):
    return importlib.import_module(f"ansible_collections.jobwarden.hpc.plugins.action.{module}").ActionModule


def chosen(module, caller=None, everywhere=None, head=None, **nodes):
    """`everywhere` is [all:vars]. There are always two nodes."""
    caller, everywhere = caller or {}, everywhere or {}
    nodes = {name: {**everywhere, **nodes.get(name, {})} for name in ("node1", "node2")}
    sources = Sources(caller, list(caller), everywhere, {**everywhere, **(head or {})}, nodes)
    return choose(action(module).playbook_options(), sources, action(module).other_variables)


@pytest.mark.parametrize(
    ("module", "meant", "slips"),
    [
        *(
            (module, "dry_run", "dryrun dry-run DRY_RUN dry_ran dyr_run dry check check_mode noop no_op")
            for module in EVERY
        ),
        (CLEANUP, "dry_run", "ansible_check_mode jobwarden_dryrun what_if report_only enforce"),
        (CLEANUP, "job", "jobid job_id JobId jobs job_ids id jon jbo Job jobwarden_jobs"),
        (CLEANUP, "owner", "user username users uid onwer owners"),
        (CLEANUP, "all_jobs", "all alljobs all_job jobs_all"),
        (CLEANUP, "leftovers_only", "leftover_only leftovers only_leftovers leftover_olny no_delete"),
        (CLEANUP, "job_hosts", "hosts host nodes job_host limit"),
        (CLEANUP, "scheduler", "schedular sheduler"),
        (SWEEP, "sweep_hosts", "hosts node nodelist limit job_hosts"),
        (SWEEP, "exempt_users", "exempt_user exempt exclude_users excempt_users"),
        (SWEEP, "exempt_commands", "exempt_command exempt_cmds"),
        (SWEEP, "min_age", "minage age min-age older_than"),
        (SWEEP, "strays", "stray keep_strays"),
        (SWEEP, "enforce", "enforced jobwarden_enfroce"),
        (SWEEP, "jobwarden_compute_group", "compute_group jobwarden_compute_groups"),
        (SUBMIT, "walltime", "wall_time waltime"),
        (PRIORITY, "what_if", "whatif"),
    ],
)
def test_near_miss_is_refused_and_the_option_is_named(module, meant, slips):
    for slip in slips.split():
        with pytest.raises(UsageError, match=rf"no option {slip}\. Did you mean {meant}\?"):
            chosen(module, {slip: "true"})


def test_enforce_typed_for_a_deploy_is_not_taken_for_dry_run():
    plays = yaml.safe_load((ROOT / "playbooks/deploy.yml").read_text())
    (check,) = [task for play in plays for task in play.get("tasks", ()) if task["name"] == "Check the options"]
    sources = Sources({"enforce": True}, ["enforce"], {}, {}, {})
    with pytest.raises(UsageError, match="Did you mean jobwarden_enforce"):
        choose([DRY_RUN], sources, check["jobwarden.hpc.playbook_options"]["others"])


def test_subclass_such_as_mitogen_makes_has_the_same_options():
    assert type("ActionModule", (action(CLEANUP),), {}).spec() == action(CLEANUP).spec()


def test_word_without_a_value_is_refused():
    with pytest.raises(UsageError, match="NAME=VALUE"):
        chosen(CLEANUP, {"job": "1", "_raw_params": "dry_run"})


@pytest.mark.parametrize("module", EVERY)
def test_unrelated_variables_do_no_harm(module):
    names = """awx_job_id awx_user_name awx_user_id tower_job_id awx_schedule_name awx_job_template_name ansible_user
        ansible_host ansible_become ansible_eda ended jobwarden_cleanup jobwarden_sweep jobwarden_result
        jobwarden_enforce jobwarden_state jobwarden_head_group jobwarden_login_group environment env state ticket
        cluster_name slurm_version proxy debug port timeout name epilog_configure tools_python"""
    unrelated = dict.fromkeys(names.split(), "true")
    assert {**chosen(module, unrelated).values, "enforce": 0} == {**chosen(module).values, "enforce": 0}
    assert chosen(module, everywhere=unrelated) == chosen(module)


def test_options_of_one_playbook_in_the_inventory_do_not_stop_another():
    names = {f"jobwarden_{name}" for each in EVERY for o in action(each).playbook_options() for name in o.variables}
    for module in EVERY:
        own = {f"jobwarden_{name}" for option in action(module).playbook_options() for name in option.variables}
        assert chosen(module, everywhere=dict.fromkeys(names - own, "x")) == chosen(module)


@pytest.mark.parametrize("name", ["jobwarden_exempt_user", "exempt_user", "jobwarden_minage", "jobwarden_enforced"])
def test_misspelt_protection_of_one_host_stops_a_sweep(name):
    with pytest.raises(UsageError, match=f"the inventory sets {name}.*Did you mean jobwarden_"):
        chosen(SWEEP, node2={name: "alice"})


WIDENING = [
    (CLEANUP, {"job": "7", "owner": "bob", "all_jobs": True, "force": True, "grace": 0, "report": "/etc/motd"}),
    (SWEEP, {"max_jobs": 999, "max_unreachable": 100, "drain": True, "trust_unproven": True, "grace": 1}),
    (SWEEP, {"report": "/a", "html": "/b", "prometheus": "/c", "write_on": "head", "owner": "bob", "sliced": True}),
    (SUBMIT, {"command": "reboot", "prefix": "/usr", "directory": "/", "array": "1-99", "key": "k", "user": "bob"}),
    (PRIORITY, {"save": "/a", "html": "/b", "report": "/c"}),
    (RANKS, {"report": "/a", "job": "7", "launcher": "1", "nodes": True}),
]


@pytest.mark.parametrize(("module", "variables"), WIDENING)
def test_what_widens_counts_from_the_caller_or_with_the_prefix_and_a_bare_name_gets_a_note(module, variables):
    for name, value in variables.items():
        bare = chosen(module, everywhere={name: value})
        assert bare.values == chosen(module).values
        assert f"jobwarden_{name}" in " ".join(bare.notes)
        for given in (
            chosen(module, {name: value}),
            chosen(module, everywhere={f"jobwarden_{name}": value, name: value}),
        ):
            assert (given.values[name], given.notes) == (value, [])


def test_only_these_bare_names_count_from_an_inventory():
    """Whoever adds to this list has made sure that the option cannot end, write or remove more."""
    options = [option for module in (CLEANUP, SWEEP, RANKS) for option in action(module).playbook_options()]
    counting = {name for option in options if option.is_setting for name in option.variables}
    assert counting == {"deadline", "fanout", "wait", "wait_timeout", "rank_hosts", "mpi_namespace", "fail_on_orphans"}


@pytest.mark.parametrize(
    ("module", "where", "name", "value"),
    [
        (CLEANUP, {"node2": {"dry_run": "yes"}}, "dry_run", True),
        (CLEANUP, {"head": {"jobwarden_dry_run": True}}, "dry_run", True),
        (CLEANUP, {"caller": {"dry_run": "false"}, "everywhere": {"dry_run": True}}, "dry_run", False),
        (CLEANUP, {"node2": {"leftovers_only": True}}, "leftovers_only", True),
        (CLEANUP, {"node2": {"grace": 60}}, "grace", 60),
        (CLEANUP, {"node2": {"jobwarden_grace": 0}}, "grace", 5),
        (CLEANUP, {"caller": {"grace": ""}}, "grace", 5),
        (CLEANUP, {"caller": {"job": ""}, "everywhere": {"jobwarden_job": "7"}}, "job", ""),
        (CLEANUP, {"head": {"scheduler": "slurm"}}, "scheduler", "slurm"),
        (SWEEP, {"node2": {"max_jobs": 3}}, "max_jobs", 3),
        (SWEEP, {"caller": {"max_jobs": "100"}, "everywhere": {"jobwarden_max_jobs": 50}}, "max_jobs", 100),
        (SWEEP, {"head": {"jobwarden_max_jobs": 50}}, "max_jobs", 50),
        (SWEEP, {"node1": {"jobwarden_drain": True}}, "drain", False),
        (SWEEP, {"node1": {"jobwarden_drain": True}, "node2": {"jobwarden_drain": True}}, "drain", True),
        (SWEEP, {"everywhere": {"jobwarden_drain": True}, "node2": {"drain": False}}, "drain", False),
        (SUBMIT, {"everywhere": {"partition": "short"}}, "queue", "short"),
        (SUBMIT, {"node1": {"gpus": 4}, "head": {"gpus": 1}}, "gpus", None),
        (SUBMIT, {"caller": {"owner": "alice"}, "everywhere": {"user": "bob", "jobwarden_user": "c"}}, "user", "alice"),
    ],
)
def test_value_of_an_option(module, where, name, value):
    assert chosen(module, **where).values.get(name) == value


def test_hosts_that_differ_get_a_note():
    assert "differ in drain" in chosen(SWEEP, node1={"jobwarden_drain": True}).notes[0]


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ({"caller": {"dry_run": ""}}, "dry_run is '', and must be true or false"),
        ({"caller": {"dry_run": "ture"}}, "dry_run is 'ture'"),
        ({"caller": {"leftovers_only": None}}, "leftovers_only is None"),
        ({"caller": {"wait": "60"}}, "wait is '60'"),
        ({"caller": {"grace": "nan"}}, "must be zero or more"),
        ({"node2": {"grace": "1m"}}, "grace of node2 is '1m', and must be a number"),
    ],
)
def test_value_of_the_wrong_kind_is_refused(where, words):
    with pytest.raises(UsageError, match=words):
        chosen(CLEANUP, **where)
