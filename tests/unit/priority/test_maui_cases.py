"""Every expected value in maui_cases.json was printed by Maui 3.3.1's own code."""

import json
from pathlib import Path

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.priority.maui.model import Maui
from ansible_collections.jobwarden.hpc.plugins.module_utils.priority.snapshot import Snapshot

CASES = json.loads(Path(__file__).with_name("maui_cases.json").read_text())

pytestmark = pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])


@pytest.fixture
def run(maui, case):
    snapshot = {key: case[key] for key in ("now", "cluster", "forced_group_class_weight")}

    def run(*arguments, config=case["maui_cfg"], files=case["fairshare_files"]):
        return maui(config, case["jobs"], *arguments, files=files, **snapshot)

    return run


def test_priorities_and_order_are_mauis_and_the_parts_add_up(run, case):
    jobs = run("--json").jobs
    assert list(jobs) == case["expected"]["order"]
    assert {name: job["priority"] for name, job in jobs.items()} == case["expected"]["priority"]
    for job in jobs.values():
        assert sum(job["parts"].values()) == pytest.approx(job["priority"], rel=1e-12, abs=1e-6)


def test_texts_are_mauis_byte_for_byte(run, case):
    assert run("--format", "diagnose").out == case["expected"]["diagnose_p"]
    assert run("--format", "settings").out == case["expected"]["config_show"]


def test_usage_and_processor_equivalents_are_mauis(case):
    model = Maui(Snapshot(case, "case"))
    usage = dict(case["fairshare_usage"])
    assert model.usage.total == usage.pop("total")
    assert {kind: {name: model.usage.of(kind, name) for name in names} for kind, names in usage.items()} == usage
    assert dict(zip(model.jobs.ids, model.jobs.processor_equivalents())) == case["expected"]["processor_equivalents"]


def test_files_saved_on_windows_give_the_same_result(run, case):
    def resaved(text):
        return "\ufeff" + text.replace("# ", "# réglé ").replace(" ", "\t").replace("\n", "\r\n")

    plain = run("--json").result
    files = {name: resaved(text) for name, text in case["fairshare_files"].items()}
    assert run("--json", config=resaved(case["maui_cfg"]), files=files).result == plain
