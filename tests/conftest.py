"""In CI a skipped test is a failed one: a green run means that every suite ran."""

import os

import pytest
from hypothesis import HealthCheck, settings

collect_ignore = ["guest"]  # unless it is named

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


# Workers take whole files in this order, and then the rest, so that no long one is left to run alone at the end.
LONGEST_FILES = [
    "cleanup_leaks",
    "sweep_orphans",
    "install_galaxy",
    "deploy",
    "deploy_current",
    "submit",
    "cleanup_failures",
    "cleanup_bystanders",
    "sweep_brakes",
    "awx",
    "cleanup_targets",
    "mirror_rulebook",
    "cleanup_playbook",
    "inventories",
    "origins",
    "epilog_slurm",
    "ranks",
    "scheduler_contract",
    "breakage",
    "submit_endings",
    "mirror_reports",
    "epilog_gridengine",
]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    ranks = {f"tests/integration/test_{name}.py": rank for rank, name in enumerate(LONGEST_FILES)}
    items.sort(key=lambda item: ranks.get(item.nodeid.partition("::")[0], len(ranks)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI skips nothing, but: {report.longrepr[2]}"
    return report
