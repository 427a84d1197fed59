"""The Slurm and Grid Engine models, on snapshots that were saved on the test cluster."""

import functools
import json
from pathlib import Path

import pytest

SLURM, GRIDENGINE = (Path(__file__).with_name(f"{name}-version-1.json") for name in ("slurm", "gridengine"))


@pytest.fixture
def slurm(priority):
    return functools.partial(priority, "--snapshot", SLURM, "--json")


@pytest.fixture
def gridengine(priority):
    return functools.partial(priority, "--snapshot", GRIDENGINE, "--json")


def test_a_setting_tried_at_its_present_value_changes_nothing(slurm, gridengine):
    for result in (slurm("--set=priorityweightage=1000").result, gridengine("--set=weight_urgency=0.5").result):
        assert result["what_if"]["moved"] == 0
        assert all(job["priority"] == pytest.approx(job["was_priority"], abs=1e-5) for job in result["jobs"])


def test_more_cpus_than_a_job_asked_for_are_not_taken_for_an_old_weight(slurm):
    jobs = slurm().jobs
    assert jobs["13"]["parts"]["job_size"] == 250  # one CPU asked for, and a whole node counted
    assert not any(job["stale"] for job in jobs.values())


@pytest.mark.parametrize("weight", ["100", "7000"])
def test_a_young_jobs_age_from_before_a_change_of_weight_is_flagged(priority, tmp_path, weight):
    document = json.loads(SLURM.read_text())
    document["settings"]["PriorityWeightAge"] = weight
    (tmp_path / "changed.json").write_text(json.dumps(document))
    assert priority("--snapshot=changed.json", "--json").jobs["8"]["stale"]


def test_a_lower_tier_is_explained_and_never_overtakes(slurm):
    found = slurm("--explain", "7", "2@fast").result["explanation"]
    assert (found["ahead"]["id"], found["decided_by"], found["reverses_after"]) == ("2", "partition_tier", None)
    assert "JobHeldUser" in slurm("--explain", "7", "5").err


def test_tiers_qos_priorities_and_nice_can_be_tried(slurm):
    assert slurm("--set=PriorityTier[batch]=9").result["jobs"][0]["id"] == "15"
    assert slurm("--set=Priority[low]=400").jobs["3"]["parts"]["qos"] == 2000
    assert slurm("--set=Nice[9]=0").jobs["9"]["priority"] == slurm().jobs["8"]["priority"]


def test_age_stops_at_its_limit(slurm):
    ages = [slurm(f"--at={when}").jobs["8"]["parts"]["age"] for when in ("+0s", "+5m", "+1d")]
    assert (ages[1] - ages[0], ages[2]) == (pytest.approx(500), 1000)


def test_another_slurm_conf_is_read_with_its_includes_and_defaults(slurm, tmp_path):
    (tmp_path / "parts.conf").write_text("PartitionName=DEFAULT PriorityTier=7\nPartitionName=slow \\\n Nodes=ALL\n")
    (tmp_path / "new.conf").write_text("\ufeffpriorityweightqos = 100 # réglé\r\nInclude parts.conf\r\n")
    admins, best, *_ = slurm("--try-config=new.conf").result["jobs"]
    assert (admins["id"], best["id"], best["queue"], best["tier"], best["priority"]) == ("7", "2", "slow", 7, 133)
    (tmp_path / "parts.conf").write_text("\nPriorityWeightAge=lots\n")
    assert "parts.conf:2: PriorityWeightAge is 'lots'" in slurm("--try-config=new.conf").err
    (tmp_path / "parts.conf").write_text("Include new.conf\n")
    assert "parts.conf:1: the includes never end" in slurm("--try-config=new.conf").err


def test_a_weight_that_moves_no_one_is_named(slurm):
    (finding,) = slurm("--at=+1d").result["findings"]
    assert finding["message"] == "PriorityWeightAge has no effect on this order"


def test_grid_engine_values_from_before_a_change_of_weights_are_flagged(priority, tmp_path):
    document = json.loads(GRIDENGINE.read_text())
    document["settings"]["weight_ticket"] = "0.1"
    (tmp_path / "changed.json").write_text(json.dumps(document))
    job = priority("--snapshot=changed.json", "--json").jobs["2"]
    assert job["stale"] and job["parts"]["not_recalculated"] == pytest.approx(0.4)


def test_a_deadline_overtakes_when_the_whole_queue_is_scaled_again(gridengine):
    tried = "--set=weight_ticket=0.1"
    moment = gridengine(tried, "--explain", "1", "2").result["explanation"]["reverses_at"]
    assert [next(iter(gridengine(tried, f"--at={moment + step}").jobs)) for step in (-1, 0)] == ["2", "1"]


@pytest.mark.parametrize(
    ("model", "option", "advice"),
    [
        ("slurm", "--set=PriorityWeightAge=-1", "whole number from 0"),
        ("slurm", "--set=PriorityDecayHalfLife=1", "can be tried"),
        ("slurm", "--set=PriorityFlags=NO_FAIR_TREE", "cannot be predicted"),
        ("slurm", "--set=PriorityTier[gone]=1", "there are batch, fast, slow"),
        ("slurm", "--format=diagnose", "is Maui's"),
        ("gridengine", "--set=weight_urgency=nan", "takes a number"),
        ("gridengine", "--set=weight_tickets_share=5", "is 0 now"),
        ("gridengine", "--set=urgency[gone]=5", "for one that exists"),
    ],
)
def test_what_cannot_be_predicted_is_refused(request, model, option, advice):
    done = request.getfixturevalue(model)(option)
    assert done.status == 2 and advice in done.err


def test_array_is_known_by_its_number_and_by_each_waiting_task(slurm):
    for job in ("4", "4_3"):
        assert "4_[1-5]" in json.dumps(slurm("--explain", job, "7").result["explanation"])
    assert "not among the waiting" in slurm("--explain", "4_6", "7").err
    assert slurm("--set=Nice[4]=-500").jobs["4_[1-5]"]["parts"]["nice"] == 500


@pytest.mark.parametrize(
    ("text", "words"),
    [("", "is not a slurm.conf"), ("a:x:0\n", "is not a slurm.conf"), ("\nPriorityWeightJobSze=9\n", "new.conf:2")],
)
def test_file_that_slurm_would_not_take_is_not_read_as_all_defaults(slurm, tmp_path, text, words):
    (tmp_path / "new.conf").write_text(text)
    assert words in slurm("--try-config=new.conf").err


@pytest.mark.parametrize(
    ("line", "is_refused", "words"),
    [
        ("PriorityType=priority/basic", True, "new.conf:2: under PriorityType=priority/basic"),
        ("PriorityFavourSmall=YES", True, "write PriorityFavorSmall"),
        ("PartitionName=fast PriorityTeir=3", True, "write PriorityTier"),
        ("PriorityTier=3", True, "no setting PriorityTier"),
        ("PartitionName=fats PriorityTier=3", False, "no partition fats"),
        ("PriorityDecayHalfLife=1-0", False, "PriorityDecayHalfLife=1-0 cannot be predicted"),
        ("PriorityWeightAge=2", False, "given again"),
        ("PriorityWeightQOS 5", False, "is not KEY=VALUE"),
        ("PrioirtyWeightQOS=5 ClusterName=x", False, "not used: PrioirtyWeightQOS, ClusterName"),
    ],
)
def test_key_of_a_slurm_conf_that_is_not_used_is_named(slurm, tmp_path, line, is_refused, words):
    (tmp_path / "new.conf").write_text(f"PriorityWeightAge=1\n{line}\n")
    done = slurm("--try-config=new.conf")
    assert (done.status, words in done.err + done.out) == (int(is_refused), True)


def test_slurm_conf_that_repeats_the_clusters_settings_has_nothing_unused(slurm, tmp_path):
    (tmp_path / "new.conf").write_text("PriorityType=priority/multifactor\nPriorityDecayHalfLife=7-0\n")
    assert [each for each in slurm("--try-config=new.conf").result["findings"] if each["file"]] == []


def test_key_of_grid_engines_file_that_is_not_used_is_named(gridengine, tmp_path):
    text = "weight_urgency 1 # more\nwieght_ticket 2\nhalftime 1\nalgorithm default\n"
    (tmp_path / "sconf").write_text(text)
    findings = [each for each in gridengine("--try-config=sconf").result["findings"] if each["file"]]
    assert [each["line"] for each in findings] == [2, 3]
    assert findings[0]["fix"] == "write weight_ticket if you mean that"


def test_one_users_jobs_keep_their_places_in_the_whole_queue(slurm):
    everyone, his = slurm().result, slurm("-u", "bob").result
    assert his["jobs"] == [job for job in everyone["jobs"] if job["owner"] == "bob"] != []
    assert his["ineligible"] == [job for job in everyone["ineligible"] if job["owner"] == "bob"]
    assert "alice" not in his["summary"]
