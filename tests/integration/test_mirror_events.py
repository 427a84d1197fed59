"""`jobwarden watch` and scheduler_config on the real schedulers."""

import json

from ansible_collections.jobwarden.hpc.plugins.module_utils.mirror import feed

from tests.integration.cleaning import clean, hosts_of
from tests.integration.watching import HOLD, RERUNNABLE, Watch, add, held, requeue, started, tasks, undone_by
from tests.lab.cluster import wait_until
from tests.lab.rulebook import service


def test_life_of_a_job_with_a_requeue(cluster, scheduler):
    alter, release = {
        "gridengine": ("qalter -l h_rt=900 {}", "qrls {}"),
        "slurm": ("scontrol update job={} timelimit=15", "scontrol release {}"),
    }[scheduler]
    watch = Watch(cluster, scheduler)
    job = cluster.submit(scheduler, "exec sleep 600", HOLD[scheduler], *RERUNNABLE[scheduler], nodes=2)
    added = watch.until("job_added", job=job, state="held", owner="alice")
    cluster.run(alter.format(job))
    assert watch.until("job_modified", job=job, changed=["request"])["category"] != added["category"]
    cluster.run(release.format(job))
    first = watch.until("job_started", job=job)
    assert first["hosts"] == hosts_of(cluster, scheduler, job)
    wait_until(lambda: cluster.processes(matching="^sleep"), "the job's script")
    requeue(cluster, scheduler, job)
    assert watch.until("job_ended", job=job, requeued=True)["hosts"] == first["hosts"]
    second = watch.until("job_started", job=job, restarts=1)
    cluster.delete(scheduler, job)
    assert watch.until("job_ended", job=job, requeued=False)["hosts"] == second["hosts"]
    assert watch.look() == []
    story = [event for event in watch.story(job) if event != "job_modified"]
    assert story == ["job_added", "job_started", "job_ended", "job_started", "job_ended"]


def test_tasks_end_one_by_one_and_a_job_too_short_to_see_is_still_told(cluster, scheduler):
    watch = Watch(cluster, scheduler)
    option, mark = {"gridengine": ("-t", "."), "slurm": ("-a", "_")}[scheduler]
    array, brief = started(cluster, scheduler, option, "1-2"), cluster.submit(scheduler, "exit 3")
    wait_until(lambda: brief not in cluster.queue(scheduler), "the short job to end")
    ended = watch.until("job_ended", job=brief)
    if scheduler == "slurm":
        assert ended["hosts"] and ended["usage"] == {"outcome": "failed", "exit_status": 3}
    else:
        assert not ended["hosts_known"]
    for number in (1, 2):
        watch.until("task_started", job=array, task=number)
    for number in (1, 2):
        assert "job_ended" not in watch.story(array)
        cluster.delete(scheduler, f"{array}{mark}{number}")
        assert watch.until("task_ended", job=array, task=number)["hosts"]
    watch.until("job_ended", job=array)
    assert [event for event in watch.story(array) if event.startswith("job")] == [
        "job_added",
        "job_started",
        "job_ended",
    ]


def test_run_of_the_slurm_task_that_has_its_arrays_raw_id_selects_no_other_task(cluster):
    watch = Watch(cluster, "slurm")
    array = started(cluster, "slurm", "-a", "1-2")
    watch.until("task_started", job=array, task=2)
    cluster.delete("slurm", f"{array}_2")
    ended = watch.until("task_ended", job=array, task=2)
    assert (ended["run"], ended["raw_id"]) == (f"{array}_2", array)
    assert feed.by_owner([ended], [])[0]["jobs"] == [array]  # the rule's id works once Slurm has forgotten the task
    clean(cluster, "slurm", ended["run"])
    assert cluster.queue("slurm") == {f"{array}_1": "R"}


def test_changes_to_grid_engines_lists_projects_queues_and_settings(cluster):
    watch = Watch(cluster, "gridengine")

    def after(command):
        cluster.run(command)
        return {
            (line["event"], line["name"], line.get("categories_rebuilt")) for line in watch.look() if not line["job"]
        }

    assert after("qconf -au alice staff") == {("access_list_added", "staff", False)}
    assert after("qconf -aattr queue xuser_lists staff all.q@node4") == {
        ("access_list_modified", "staff", True),
        ("config_modified", "queue all.q", False),
    }
    assert after("qconf -au bob staff") == {("access_list_modified", "staff", True)}
    add(cluster, "-Aprj", "name p\noticket 0\nfshare 0\nacl NONE\nxacl NONE\n")
    assert after("true") == {("project_added", "p", False)}
    assert after("qconf -aattr exechost xprojects p node4") == {("project_modified", "p", True)}
    assert after("qconf -rattr exechost xprojects NONE node4; qconf -dprj p") == {("project_deleted", "p", True)}
    assert after("qmod -d all.q@node2") == {("queue_modified", "all.q@node2", None)}
    assert watch.until("queue_modified")["reasons"] == ["disabled"]
    cluster.run("qmod -e all.q@node2; qconf -purge queue xuser_lists all.q@node4")


def test_changes_to_slurms_nodes_and_partitions(cluster):
    watch = Watch(cluster, "slurm")
    with undone_by(cluster, "scontrol update nodename=node2 state=resume; scontrol delete partition=club"):
        cluster.run("scontrol update nodename=node2 state=drain reason=x")
        cluster.run("scontrol create partition=club nodes=node1 allowgroups=bob")
        assert {(line["event"], line["name"]) for line in watch.look() if not line["job"]} == {
            ("queue_modified", "batch@node2"),
            ("queue_added", "club@node1"),
            ("access_list_added", "bob"),
            ("config_added", "partition club"),
        }


def test_running_watcher_outlasts_an_outage_and_catches_up_without_repeats(cluster, scheduler):
    program = {"gridengine": "qstat", "slurm": "squeue"}[scheduler]
    stays, goes = held(cluster, scheduler), held(cluster, scheduler)
    out, err = cluster.state / "log/watch.out", cluster.state / "log/watch.err"
    command = ["jobwarden", "watch", "--scheduler", scheduler, "--existing", "--interval", "0.2"]

    def told():
        lines = map(json.loads, out.read_text().split("\n")[:-1])
        return [(line["event"], line["job"]) for line in lines if line["job"] and int(line["job"]) >= int(stays)]

    with out.open("w") as stdout, err.open("w") as stderr, service(cluster, command, stdout=stdout, stderr=stderr):
        wait_until(lambda: len(told()) == 2, "the jobs that are there")
        with cluster.temporary(f"/srv/bin/{program}", "#!/bin/sh\necho unable to contact the master >&2\n"):
            wait_until(lambda: "unable to contact" in err.read_text(), "a warning")
            cluster.run(["scancel" if scheduler == "slurm" else "qdel", goes])
            new = held(cluster, scheduler)
            assert len(told()) == 2
        wait_until(lambda: len(told()) >= 4, "the watcher to catch up")
    assert told() == [("job_added", stays), ("job_added", goes), ("job_ended", goes), ("job_added", new)]


def test_scheduler_config_checks_sets_repeats_and_refuses(cluster):
    watch = Watch(cluster, "gridengine")
    settings = {"weight_urgency": 0.25, "load_formula": "np_load_avg * 2 + slots", "load_adjustment_decay_time": 60}
    (checked, done, again, bad_formula, bad_parameter), output = tasks(
        cluster,
        "scheduler_config",
        ({"settings": settings}, {"check_mode": True, "diff": True}),
        ({"settings": settings}, {}),
        ({"settings": {**settings, "load_adjustment_decay_time": "0:1:0"}}, {}),
        ({"settings": {"halftime": 9, "load_formula": "bogus*2"}}, {}),
        ({"settings": {"halftime": 9, "params": "BOGUS=1"}}, {}),
    )
    assert checked["changed"] and done["changed"] and checked["changes"] == done["changes"]
    assert "+load_formula                      np_load_avg*2+slots" in output
    assert not again["changed"] and not again["failed"]
    assert bad_formula["failed"] and "no complex bogus" in bad_formula["msg"]
    assert bad_parameter["failed"] and "BOGUS" in bad_parameter["msg"]
    assert watch.until("config_modified", name="scheduler")["settings"] == {
        "weight_urgency": "0.250000",
        "load_formula": "np_load_avg*2+slots",
        "load_adjustment_decay_time": "60",
    }


def test_back_end_with_only_a_listing_has_events_for_jobs(cluster):
    watch = Watch(cluster, "local")
    job = cluster.jobwarden("submit", "--scheduler", "local", "--", "sleep", "600", user="alice")["job"]
    assert watch.until("job_started", job=job)["hosts"] == ["head"]
    assert "is running on head" in cluster.jobwarden("why", "--scheduler", "local", job)["why"][0]
    cluster.reset()
    watch.until("job_ended", job=job)
    assert watch.story(job) == ["job_added", "job_started", "job_ended"]
