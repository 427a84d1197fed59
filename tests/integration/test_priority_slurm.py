"""The Slurm model against a real slurmctld with accounting."""

import json
import re

import pytest

from tests.lab.cluster import wait_until

LAB = {"schedulers": "slurm accounting"}
CONF = "/etc/slurm/slurm.conf"
# Slurm recalculates when it starts and then once an hour, so a test decides when.
SITE = """
PriorityCalcPeriod=60
PriorityMaxAge=1:00:00
PriorityWeightAge=36000
PriorityWeightFairshare=10000
PriorityWeightQOS=2000
PriorityWeightPartition=500
PriorityWeightTRES=CPU=1000,Mem=200
PartitionName=fast Nodes=node[1-2] PriorityTier=5 PriorityJobFactor=10 State=DOWN
PartitionName=slow Nodes=node[1-4] PriorityTier=1 PriorityJobFactor=4 State=DOWN
"""
SPRIO = {"age": "A", "association": "B", "fairshare": "F", "job_size": "J", "partition": "P", "qos": "Q", "site": "S"}


def configure(cluster, text):
    cluster.write(CONF, text, mode=0o644)
    cluster.run("scontrol reconfigure")


def recalculate(cluster):
    cluster.run("scontrol shutdown slurmctld")
    wait_until(lambda: cluster.run("pgrep -x slurmctld", check=False).returncode, "slurmctld to stop")
    cluster.run("touch /tmp/stopped; slurmctld")
    stamp = "/var/spool/slurmctld/priority_last_decay_ran"
    wait_until(lambda: not cluster.run(f"test {stamp} -nt /tmp/stopped", check=False).returncode, "new priorities")


def sprio(cluster):
    """Each row's priority and weighted factors, by its job's number and partition."""
    layout = " ".join(f"%{letter}" for letter in "irYN" + "".join(SPRIO.values()) + "T")
    rows = {}
    for job, partition, priority, nice, *rest in map(
        str.split, cluster.run(["sprio", "-ho", layout]).stdout.splitlines()
    ):
        tres = {f"tres_{name}": int(value) for name, value in re.findall(r"(\w+)=(\d+)", rest[-1])}
        rows[job, partition] = {
            "priority": int(priority),
            "nice": -int(nice),
            **dict(zip(SPRIO, map(int, rest))),
            **tres,
        }
    return rows


def rows(result):
    return {(job["id"], job["queue"]): job for job in result["jobs"]}


def report(cluster, *arguments, **where):
    return cluster.jobwarden("priority", *arguments, **where)


@pytest.fixture(scope="module")
def site(lab):
    """The text of slurm.conf, on a cluster where alice has used some time."""
    lab.run(
        "set -e; sacctmgr -i add qos high priority=100; sacctmgr -i add qos low priority=7;"
        "sacctmgr -i modify user bob set priority=5; sacctmgr -i modify account chemistry set priority=20"
    )
    text = lab.file(CONF).read_text() + SITE
    configure(lab, text)
    lab.wait_for_output("slurm", lab.submit("slurm", "sleep 1; echo ready; sleep 600", "-n", "8"))
    recalculate(lab)
    lab.reset()
    return text


@pytest.fixture
def queue(cluster, site):
    def submit(user, *options):
        return cluster.submit("slurm", "sleep 600", "-p", "slow", *options, user=user)

    configure(cluster, site)
    jobs = {
        "both": submit("alice", "-p", "fast,slow", "-n", "7"),
        "urgent": submit("bob", "-q", "high", "-n", "20", "-t", "30"),
        "wide": submit("bob", "-N", "4", "-n", "100", "--nice=50", "-q", "low", "-t", "10"),
        "plain": submit("carol", "-J", "<b>=1+1</b>"),
        "floored": submit("carol", "--nice=1000000"),
    }
    cluster.run(f"scontrol update job={jobs['wide']} sitefactor=33")
    wait_until(lambda: "N/A" not in cluster.run("squeue -h -O AccrueTime").stdout, "every job to start ageing")
    recalculate(cluster)
    return jobs


def test_report_agrees_with_sprio_and_puts_the_higher_tier_first(cluster, queue):
    result, theirs = report(cluster, user="bob"), sprio(cluster)
    assert rows(result).keys() == theirs.keys()
    for key, job in rows(result).items():
        assert job["priority"] == theirs[key].pop("priority")
        assert {name: job["parts"].get(name, 0) for name in theirs[key]} == pytest.approx(theirs[key], abs=0.51)
        assert sum(job["parts"].values()) == pytest.approx(job["priority"])
        assert -1 < job["parts"]["rounding"] < 0.01
        assert not job["stale"]
    assert len({job["parts"]["fairshare"] for job in result["jobs"]}) > 1
    first, *others = result["jobs"]
    assert (first["id"], first["queue"]) == (queue["both"], "fast")
    assert first["priority"] < others[0]["priority"]
    assert [job["priority"] for job in others] == sorted((job["priority"] for job in others), reverse=True)
    assert others[-1]["id"] == queue["floored"] and others[-1]["parts"]["floor"] > 900_000


def test_arrays_overrides_and_ineligible_jobs_are_told_apart(cluster, site):
    configure(cluster, site)
    kinds = (["-a", "1-5"], ["-H"], ["-b", "now+1hour"], [], ["-p", "fast,slow"])
    array, held, later, fixed, both = (cluster.submit("slurm", "true", "-p", "slow", *options) for options in kinds)
    after = cluster.submit("slurm", "true", "-p", "slow", "-d", f"afterok:{held}")
    cluster.run(f"scontrol update job={array}_2 nice=500; scontrol update job={fixed},{both} priority=77777")
    wait_until(lambda: len(sprio(cluster)) == 5, "Slurm to take up the array")
    result = report(cluster)
    jobs = rows(result)
    assert {job["id"] for job in result["ineligible"]} == {held, later, after}
    assert jobs[f"{array}_2", "slow"]["parts"]["nice"] == -500
    for key in ((fixed, "slow"), (both, "slow"), (both, "fast")):
        assert jobs[key]["priority"] == jobs[key]["parts"]["set_by_admin"] == 77777
    assert len(jobs) == 5


@pytest.mark.parametrize(
    "settings",
    [
        [
            "PriorityWeightQOS=100",
            "PriorityWeightJobSize=90000",
            "PriorityWeightAssoc=700",
            "PriorityWeightFairshare=7",
        ],
        ["PriorityFavorSmall=yes", "PriorityWeightTRES=CPU=9000,Node=5000", "PriorityWeightFairshare=0"],
        ["PriorityFlags=NO_NORMAL_ALL,SMALL_RELATIVE_TO_TIME", "PriorityMaxAge=2:00:00", "PriorityWeightQOS=3"],
    ],
    ids=["weights", "size and TRES", "flags"],
)
def test_prediction_comes_true_and_old_values_are_flagged_until_then(cluster, site, queue, settings):
    before = report(cluster, "--save", "/tmp/before.json")
    untouched = sprio(cluster)
    options = [f"--set={setting}" for setting in settings]
    assert any(job["move"] for job in report(cluster, *options)["jobs"])
    assert sprio(cluster) == untouched

    configure(cluster, site + "\n".join(settings) + "\n")
    stale = report(cluster)
    assert all(job["stale"] for job in stale["jobs"])
    assert "has not recalculated" in stale["findings"][0]["message"]

    recalculate(cluster)
    after = report(cluster)
    assert not any(job["stale"] for job in after["jobs"])
    # Slurm's age points tell the second at which it recalculated.
    accrued = int(cluster.run(f"SLURM_TIME_FORMAT=%s squeue -hj {queue['plain']} -O AccrueTime").stdout)
    points_a_second = 5 if "PriorityMaxAge=2:00:00" in settings else 10
    moment = max(accrued + round(sprio(cluster)[queue["plain"], "slow"]["age"] / points_a_second), before["now"])
    for what_if in (options, ["--try-config", CONF]):
        predicted = report(cluster, "--snapshot", "/tmp/before.json", "--at", str(moment), *what_if)
        assert list(rows(predicted)) == list(rows(after))
        actual = {key: row["priority"] for key, row in sprio(cluster).items()}
        assert {key: job["priority"] for key, job in rows(predicted).items()} == pytest.approx(actual, abs=1)


def test_a_job_in_two_partitions_is_flagged_though_sprio_shows_the_new_weight(cluster, site, queue):
    configure(cluster, site + "PriorityWeightPartition=9000\n")
    assert sprio(cluster)[queue["both"], "fast"]["partition"] == 9000
    assert rows(report(cluster))[queue["both"], "fast"]["stale"]


def test_playbook_asks_the_scheduler_host(cluster, queue):
    pair = f"{queue['plain']},{queue['floored']}"
    done = cluster.playbook(
        "priority_report", "-e", "ansible_python_interpreter=/usr/bin/python3", scheduler_host="node2", explain=pair
    )
    assert "-> node2" in done.stdout and "nice gives it the most" in done.stdout


def test_maui_policy_can_be_tried_on_the_queue(cluster, queue):
    policy = "QUEUETIMEWEIGHT 0\nPROCWEIGHT 1\nACCOUNTWEIGHT 1\nQOSWEIGHT 1\nACCOUNTCFG[chemistry] PRIORITY=50\n"
    cluster.write("/tmp/maui.cfg", policy + "QOSCFG[high] PRIORITY=1000\n")
    priorities = {job["id"]: job["priority"] for job in report(cluster, "--config", "/tmp/maui.cfg")["jobs"]}
    expected = {"urgent": 1020, "wide": 100, "plain": 51, "floored": 51, "both": 7}
    assert list(priorities.items()) == [(queue[name], priority) for name, priority in expected.items()]


def test_playbook_takes_paths_from_the_current_directory_and_a_setting_with_commas(cluster, queue):
    cluster.playbook("priority_report", save="saved.json")
    tried = "PriorityWeightTRES=CPU=1000,Mem=2000"
    cluster.playbook("priority_report", "-e", f"what_if={tried}", snapshot="saved.json", report="report.json")
    assert cluster.file("/home/root/saved.json").exists()
    what_if = json.loads(cluster.file("/home/root/report.json").read_text())["what_if"]
    assert what_if["set"] == {"PriorityWeightTRES": "CPU=1000,Mem=2000"}
