"""The Grid Engine model against a real scheduler, and the playbook."""

import json
import re

import pytest

from tests.lab.cluster import wait_until

LAB = {"schedulers": "gridengine"}
SITE = {
    "weight_priority": 1,
    "weight_urgency": 0.5,
    "weight_ticket": 0.3,
    "weight_waiting_time": 0,
    "weight_deadline": 9e11,
    "weight_tickets_functional": 10000,
    "schedule_interval": "0:0:1",
}


def configure(cluster, **settings):
    edits = "; ".join(f"s/^{name} .*/{name} {value}/" for name, value in settings.items())
    cluster.run(f"qconf -ssconf | sed '{edits}' >/tmp/sconf && qconf -Msconf /tmp/sconf")


def set_urgency(cluster, resource, urgency):
    cluster.run(f"qconf -sc | awk '$1 == \"{resource}\" {{$8 = {urgency}}} 1' >/tmp/sc && qconf -Mc /tmp/sc")


def qstat(cluster):
    """Priority, normalised urgency, POSIX priority and tickets of each ranked waiting job, in qstat's order."""
    lines = cluster.run("qstat -u '*' -s p -pri -urg -ext").stdout.splitlines()[2:]
    return {words[0]: list(map(float, words[1:5])) for words in map(str.split, lines) if float(words[3])}


def report(cluster, *arguments):
    return cluster.jobwarden("priority", *arguments)


def priorities(result):
    return {job["id"].partition(".")[0]: job["priority"] for job in result["jobs"]}


def wait_for_agreement(cluster, expected, margin=2e-5):
    def agrees():
        actual = {job: values[0] for job, values in qstat(cluster).items()}
        return list(actual) == list(expected) and actual == pytest.approx(expected, abs=margin)

    try:
        wait_until(agrees, "Grid Engine to agree", seconds=30)
    except AssertionError:
        pytest.fail(f"expected {expected}, and qstat has {qstat(cluster)}")


@pytest.fixture(scope="module")
def jobs(lab):
    def submit(user, *options, **more):
        return lab.submit("gridengine", "sleep 600", *options, user=user, **more)

    configure(lab, **SITE)
    lab.run("qconf -au alice deadlineusers")
    running = submit("carol", nodes=24)  # the most urgent job, so it sets the scale
    wait_until(lambda: lab.queue("gridengine")[running] == "r", "a job to start")
    lab.run("qmod -d '*'")
    jobs = {
        "deadline": submit("alice", "-dl", "203701010000", "-l", "h_rt=100"),
        "wide": submit("bob", "-p", "-100", "-l", "h_vmem=1G", nodes=8),
        "array": submit("carol", "-t", "1-5", "-N", "a<b&c"),
        "shares": submit("bob", "-js", "50", "-p", "-500", "-l", "arch=lx-*", nodes=2),
        "held": submit("alice", "-h"),
        "later": submit("bob", "-a", "203701010000"),
    }
    lab.run(f"qalter -ot 500 {jobs['wide']}")
    return jobs


@pytest.fixture
def settled(lab, jobs):
    """The cluster under the site's own settings."""
    configure(lab, **SITE)
    set_urgency(lab, "arch", 0)
    set_urgency(lab, "slots", 1000)
    set_urgency(lab, "h_rt", 0)
    lab.run(f"qalter -p 0 {jobs['array']}")

    def is_current():
        result, fresh = report(lab), report(lab, "--at", "+0s")
        tickets = qstat(lab).get(jobs["wide"], [0] * 4)[3]
        return len(result["jobs"]) == 4 and tickets and priorities(result) == pytest.approx(priorities(fresh), abs=2e-5)

    wait_until(is_current, "a scheduling run")
    return lab


def test_report_agrees_with_qstat(settled, jobs):
    result, theirs = report(settled), qstat(settled)
    assert list(priorities(result).items()) == [(job, values[0]) for job, values in theirs.items()]
    for job, (priority, urgency, posix, tickets) in zip(result["jobs"], theirs.values()):
        parts = job["parts"]
        assert parts["posix"] == pytest.approx(posix, abs=1e-5)
        assert parts["tickets"] == pytest.approx(0.3 * tickets, abs=1e-5)
        assert parts["resources"] + parts["deadline"] == pytest.approx(0.5 * urgency, abs=2e-5)
        assert sum(parts.values()) == pytest.approx(priority)
        assert not job["stale"]
    assert max(values[1] for values in theirs.values()) < 1
    assert {job["id"] for job in result["ineligible"]} == {jobs["held"], jobs["later"]}
    assert "a<b&c" in [job["name"] for job in result["jobs"]]


@pytest.mark.parametrize(
    "settings",
    [
        {"weight_priority": 0.01, "weight_urgency": 7, "weight_deadline": 2e13},
        {"weight_waiting_time": 3000, "weight_deadline": 0, "weight_ticket": 0, "weight_priority": 0.1},
        {"weight_tickets_functional": 300},
    ],
    ids=["weights", "waiting time", "tickets"],
)
def test_prediction_for_other_weights_comes_true(settled, settings):
    before = qstat(settled)
    predicted = report(settled, *(f"--set={name}={value}" for name, value in settings.items()), "--save=/tmp/then")
    assert predicted["what_if"]["moved"]
    assert qstat(settled).keys() == before.keys() and list(qstat(settled)) == list(before)
    configure(settled, **settings)
    wait_for_agreement(settled, priorities(predicted), margin=1e-3 if "weight_tickets_functional" in settings else 5e-5)
    from_file = report(settled, "--snapshot=/tmp/then", "--try-config=/tmp/sconf")
    assert priorities(from_file) == priorities(predicted)


def test_prediction_for_urgencies_and_a_posix_priority_comes_true(settled, jobs):
    urgencies = {"arch": 90000, "slots": 300, "h_rt": 25}
    options = [f"--set=urgency[{name}]={value}" for name, value in urgencies.items()]
    predicted = report(settled, *options, f"--set=priority[{jobs['array']}]=700")
    for name, value in urgencies.items():
        set_urgency(settled, name, value)
    settled.run(f"qalter -p 700 {jobs['array']}")
    wait_for_agreement(settled, priorities(predicted))


def test_maui_policy_can_be_tried_on_the_queue(settled, jobs):
    settled.write(
        "/tmp/maui.cfg", "QUEUETIMEWEIGHT 0\nPROCWEIGHT 10\nMEMWEIGHT 1\nUSERWEIGHT 1\nUSERCFG[alice] PRIORITY=15\n"
    )
    result = report(settled, "--config", "/tmp/maui.cfg")
    assert list(priorities(result).items())[:3] == [(jobs["wide"], 80), (jobs["deadline"], 25), (jobs["shares"], 20)]
    assert [finding["line"] for finding in result["findings"]] == [3]


def test_playbook_prints_the_table_and_saves_the_commands_result_and_a_page(settled, jobs):
    report(settled, "--save", "/srv/queue.json")
    settled.write("/tmp/hosts", "[head]\nnode1 ansible_python_interpreter=/usr/bin/python3\n", mode=0o644)
    files = {"snapshot": "/srv/queue.json", "report": "/tmp/result.json", "html": "/tmp/page.html"}
    done = settled.playbook("priority_report", "-i", "/tmp/hosts", what_if="weight_priority=0", **files)
    assert "-> node1" in done.stdout or "ok: [node1]" in done.stdout
    saved = json.loads(settled.file("/tmp/result.json").read_text())
    ours = report(settled, "--snapshot", "/srv/queue.json", "--set", "weight_priority=0")
    assert {key: saved[key] for key in ours} == ours
    assert "a&lt;b&amp;c" in settled.file("/tmp/page.html").read_text()

    live = settled.playbook("priority_report")
    assert re.search(rf"^ +\d +{jobs['wide']} +bob ", live.stdout, re.MULTILINE)
    wrong = settled.playbook("priority_report", explain=[1, 2], check=False)
    assert wrong.returncode != 0 and "Quote it" in wrong.stdout
