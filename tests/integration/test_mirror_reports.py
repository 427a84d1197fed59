"""Queues, categories and why a job waits, on the real schedulers."""

import re

from tests.integration.watching import add, groups, held, sets, started, task, undone_by
from tests.lab.cluster import wait_until

PROJECT = "name {}\noticket 0\nfshare 0\nacl NONE\nxacl NONE\n"


def queues(cluster, scheduler, *names):
    return {queue["name"]: queue for queue in cluster.jobwarden("queues", "--scheduler", scheduler, *names)["queues"]}


def why(cluster, scheduler, job, *options, **where):
    result = cluster.jobwarden("why", "--scheduler", scheduler, job, *options, **where)
    return {**result, "text": " ".join(result["why"])}


def test_grid_engines_queues_say_why_they_are_closed(cluster):
    for name in ("off", "suspended"):
        add(cluster, "-Acal", f"calendar_name {name}\nyear NONE\nweek mon-sun={name}\n")
    text = cluster.run("qconf -sq all.q").stdout
    for name, line in {
        "night.q": "calendar off,[node2=suspended]",
        "low.q": "load_thresholds NONE,[node2=np_load_avg=0]",
        "high.q": "subordinate_list low.q=1",
    }.items():
        add(cluster, "-Aq", re.sub(rf"(?m)^{line.split()[0]} .*", line, text.replace("all.q", name)))
    with undone_by(cluster, "qdel -f -u alice; for q in high low night; do qconf -dq $q.q; done"):
        cluster.run("qmod -d night.q@node3; qmod -s low.q@node3")
        started(cluster, "gridengine", "-q", "high.q@node1")
        found = queues(cluster, "gridengine")
        assert list(queues(cluster, "gridengine", "node4", "low.q@*1")) == [
            *("all.q@node4", "high.q@node4", "low.q@node1", "low.q@node4", "night.q@node4")
        ]
    assert {name: (q["status"], *sorted(q["reasons"])) for name, q in found.items() if not q["usable"]} == {
        "low.q@node1": ("closed", "suspended by subordination"),
        "low.q@node2": ("closed", "overloaded"),
        "low.q@node3": ("closed", "suspended"),
        "night.q@node1": ("calendar", "disabled by calendar"),
        "night.q@node2": ("calendar", "suspended by calendar"),
        "night.q@node3": ("closed", "disabled", "disabled by calendar"),
        "night.q@node4": ("calendar", "disabled by calendar"),
    }
    busy = found["high.q@node1"]
    assert (busy["slots"], busy["used"], busy["free"]) == (32, 1, 31) and busy["load"] >= 0


def test_grid_engines_broken_queues_are_ambiguous_in_error_or_unknown(cluster):
    for name in ("@a", "@b"):
        add(cluster, "-Ahgrp", f"group_name {name}\nhostlist node1\n")
    text = cluster.run("qconf -sq all.q").stdout
    for line in ("qname odd.q", "hostlist @a @b node2 head", "slots 1,[@a=2],[@b=3]", "prolog /bin/false"):
        text = re.sub(rf"(?m)^{line.split()[0]} .*", line, text)
    add(cluster, "-Aq", text)
    with undone_by(cluster, "qdel -f -u alice; qconf -dq odd.q; qconf -de head"):
        cluster.submit("gridengine", "true", "-q", "odd.q")
        wait_until(lambda: queues(cluster, "gridengine")["odd.q@node2"]["reasons"], "the prolog to fail")
        found = queues(cluster, "gridengine", "odd.q").values()
    assert {queue["host"]: queue["reasons"] for queue in found} == {
        "head": ["unknown"],
        "node1": ["ambiguous"],
        "node2": ["error"],
    }
    assert any("failure at host node2" in (queue["message"] or "") for queue in found)


def test_slurms_nodes_say_why_they_are_closed_and_the_module_agrees(cluster):
    started(cluster, "slurm", "-w", "node1")
    undo = "scontrol update nodename=node[1-3] state=resume; scontrol delete partition=shut"
    # With the cluster's own setting, a node that is down comes back at its next ping.
    with cluster.slurm_setting("ReturnToService=0"), undone_by(cluster, undo):
        cluster.run("""
            scontrol update nodename=node[1-2] state=drain reason='bad | disk'
            scontrol update nodename=node3 state=down reason=fan
            scontrol create partition=shut nodes=node4 state=down""")
        found = queues(cluster, "slurm")
        result = task(cluster, "queue_info", scheduler="slurm", query="queues[?usable].name", print_table=True)
    assert {name: queue["reasons"] for name, queue in found.items()} == {
        "batch@node1": ["draining"],
        "batch@node2": ["drained"],
        "batch@node3": ["down"],
        "batch@node4": [],
        "shut@node4": ["partition down"],
    }
    assert result["query_result"] == ["batch@node4"] and "drained: bad | disk" in result["output"]
    assert [{**queue, "load": 0} for queue in result["queues"]] == [{**queue, "load": 0} for queue in found.values()]


def test_equal_requests_are_one_category_whoever_asks_and_however_spelled(cluster, scheduler):
    one, same, other = {
        "gridengine": ("-l h_rt=3600,h_vmem=1K", "-l h_vmem=1024 -l h_rt=1:0:0 -N x", "-l h_rt=3600,h_vmem=1k"),
        "slurm": ("-t 60 --mem=1024K", "--mem=1M --time=0-1 -J x", "-t 60 --mem=1M -x node1"),
    }[scheduler]
    a, b = held(cluster, scheduler, *one.split()), held(cluster, scheduler, *same.split(), user="bob")
    c = held(cluster, scheduler, *other.split())
    first, second = cluster.jobwarden("categories", "--scheduler", scheduler)["categories"]
    assert (first["jobs"], first["count"], first["owners"], second["jobs"]) == ([a, b], 2, ["alice", "bob"], [c])
    assert "held" in first["reason"].lower() and 0 <= first["oldest_wait"] < 300
    if scheduler == "gridengine":
        result = task(cluster, "category_info", scheduler=scheduler)
        assert {**result["categories"][0], "oldest_wait": 0} == {**first, "oldest_wait": 0}


def test_categories_are_those_that_grid_engine_records_in_its_accounts(cluster):
    cluster.run("""
        qconf -au alice staff; qconf -au @bob onhost; qconf -au carol unused
        qconf -sconf | sed -E '1d; s/flush_time=[0-9:]+/flush_time=00:00:01/' >/tmp/global; qconf -Mconf /tmp/global""")
    for name in ("free", "kept"):
        add(cluster, "-Aprj", PROJECT.format(name))
    requests = ["", "-P free", "-P kept", "-l h_rt=60", "-pe loose 2", "-q all.q", "-soft -l arch=x"]
    jobs = [held(cluster, "gridengine", *r.split(), user=user) for user in ("alice", "bob", "carol") for r in requests]
    assert len(groups(cluster, "gridengine")) == 5

    undo = "qconf -rattr pe user_lists NONE tight; qconf -rattr exechost xuser_lists NONE node1; qconf -drqs limit"
    with undone_by(cluster, undo):
        cluster.run("qconf -aattr pe user_lists staff tight; qconf -aattr exechost xuser_lists onhost node1")
        rules = "limit users carol to slots=99\nlimit projects kept to slots=99"
        add(cluster, "-Arqs", f"{{\nname limit\nenabled TRUE\n{rules}\n}}\n")
        ours = groups(cluster, "gridengine")
        cluster.run(["qrls", *jobs])

        def accounts():
            path = cluster.file("/var/lib/gridengine/default/common/accounting")
            rows = [line.split(":") for line in path.read_text().splitlines()] if path.exists() else []
            found = {row[5]: row[39] for row in rows if len(row) > 39 and row[5] in jobs}
            return found if len(found) == len(jobs) else None

        theirs = wait_until(accounts, "the jobs to be accounted for", 120)
    assert len(ours) == 18
    assert ours == sorted([job for job in jobs if theirs[job] == category] for category in set(theirs.values()))


def test_partitions_groups_and_accounts_split_slurms_categories(cluster):
    a, b, c = (
        held(cluster, "slurm", "-A", account, user=user)
        for user, account in (("alice", "x"), ("bob", "x"), ("bob", "y"))
    )
    assert groups(cluster, "slurm") == sets((a, b, c))
    with undone_by(cluster, "scontrol delete partition=club"):
        cluster.run("scontrol create partition=club nodes=node1 allowgroups=alice")
        assert groups(cluster, "slurm") == sets((a,), (b, c))
        cluster.run("scontrol update partition=club allowgroups=ALL denyaccounts=y")
        assert groups(cluster, "slurm") == sets((a, b), (c,))


def test_held_slurm_job_is_in_the_category_of_one_that_the_scheduler_has_looked_at(cluster):
    started(cluster, "slurm", "--exclusive", nodes=4)
    jobs = [
        job
        for size in (["-N2-9"], ["-N1-4", "-n40"])
        for job in (held(cluster, "slurm", *size), cluster.submit("slurm", "true", *size))
    ]
    assert groups(cluster, "slurm") == sets(jobs[:2], jobs[2:])


def test_category_has_a_reason_where_grid_engine_keeps_none(cluster):
    switch = "qconf -ssconf | sed 's/^schedd_job_info .*/schedd_job_info {}/' >/tmp/conf; qconf -Msconf /tmp/conf"
    with undone_by(cluster, switch.format("true")):
        cluster.run(switch.format("false"))
        for _ in range(2):
            cluster.submit("gridengine", "true", "-l", "arch=vax")
        (category,) = cluster.jobwarden("categories", "--scheduler", "gridengine")["categories"]
    assert "offers only hl:arch" in category["reason"] and list(category["reasons"].values()) == [2]


def test_why_names_holds_dependencies_and_requests_that_can_never_be_met(cluster, scheduler):
    first = held(cluster, scheduler)
    after = {"gridengine": ["-hold_jid", first], "slurm": ["-d", f"afterok:{first}"]}[scheduler]
    second = cluster.submit(scheduler, "true", *after)
    huge = cluster.submit(scheduler, "true", nodes=500)
    answer = why(cluster, scheduler, first)
    assert "has a hold from" in answer["text"] and not answer["never"]
    assert re.search(rf"depends on .*\b{first}\b", why(cluster, scheduler, second)["text"])
    answer = why(cluster, scheduler, huge)
    assert answer["never"] and "can never be met" in answer["text"]
    result = task(cluster, "job_info", scheduler=scheduler, job=[first, huge], why=True, print_table=True)
    assert {job["job"]: bool(job["never"]) for job in result["jobs"]} == {first: False, huge: True}
    assert answer["why"][-1] in result["output"]
    missing = cluster.run(["jobwarden", "why", "--scheduler", scheduler, "99999"], check=False)
    assert missing.returncode == 1 and "does not list job 99999" in missing.stderr


def test_why_tells_closed_queues_and_the_place_in_line_from_never(cluster, scheduler):
    close, reopen, wide = {
        "gridengine": ("qmod -d '*'", "qmod -e '*'", ["-pe", "loose", "2-900"]),
        "slurm": ("scontrol update partition=batch state=down", "scontrol update partition=batch state=up", ["-N2-9"]),
    }[scheduler]
    with undone_by(cluster, reopen):
        cluster.run(close)
        small, large = cluster.submit(scheduler, "true"), cluster.submit(scheduler, "true", *wide)
        wait_until(lambda: why(cluster, scheduler, small)["place"] == 2, "the jobs to be ranked")
        answer = why(cluster, scheduler, large)
    assert not answer["never"] and (answer["place"], answer["ranked"]) == (1, 2)
    assert "None of its queue instances takes jobs" in answer["text"]


def test_why_names_the_jobs_in_the_way_and_the_schedulers_estimate(cluster, scheduler):
    whole = {
        "slurm": ["-N", len(cluster.nodes), "--exclusive", "-t", "10"],
        "gridengine": ["-pe", "loose", 32 * len(cluster.nodes), "-l", "h_rt=600", "-R", "y"],
    }[scheduler]
    edit = r"s/^(max_reservation).*/\1 {}/; s/^(params).*/\1 {}/"
    plan = f"qconf -ssconf | sed -E '{edit}' >/tmp/conf; qconf -Msconf /tmp/conf"
    with undone_by(cluster, plan.format(0, "none")):
        cluster.run(plan.format(9, "MONITOR=1"))
        running = started(cluster, scheduler, *whole)
        first, second = (cluster.submit(scheduler, "true", *whole, user=user) for user in ("bob", "alice"))
        wait_until(lambda: why(cluster, scheduler, second)["place"] == 2, "the jobs to be ranked")
        estimate = wait_until(lambda: why(cluster, scheduler, first)["start_estimate"], "an estimate")
        # The estimate may be from before the second job came, and Slurm gives that no reason until it has looked.
        answer = wait_until(lambda: (found := why(cluster, scheduler, second))["blocked_by"] and found, "a reason")
    in_the_way, ahead = answer["blocked_by"]
    assert [(each["job"], each["how"]) for each in (in_the_way, ahead)] == [(running, "running"), (first, "ahead")]
    assert estimate >= in_the_way["until"]
    assert f"job {first} (bob)" in answer["text"] and "is next" not in answer["text"]


def test_why_gives_grid_engines_error_and_monitors_a_run(cluster):
    broken = cluster.submit("gridengine", "true", "-o", "/no/such/file")
    hungry = cluster.submit("gridengine", "true", "-l", "mem_free=900000G")
    wait_until(lambda: cluster.queue("gridengine")[broken] == "Eqw", "the job to fail")
    assert re.search(r"failed to start: .*/no/such/file.*qmod -cj", why(cluster, "gridengine", broken)["text"])
    answer = why(cluster, "gridengine", hungry, "--monitor")
    assert answer["never"] is None and "offers only hl:mem_free" in answer["text"]
    assert any(line.startswith(f"Job {hungry} ") for line in answer["monitor"])
    assert "was not checked" in why(cluster, "gridengine", hungry, user="bob")["text"]
    refused = cluster.run(
        ["jobwarden", "why", "--scheduler", "gridengine", "--monitor", hungry], user="bob", check=False
    )
    assert refused.returncode == 1 and "requires manager privileges" in refused.stderr


def test_back_end_without_a_listing_of_queues_gives_its_hosts(cluster):
    (queue,) = queues(cluster, "local").values()
    assert (queue["host"], queue["status"], queue["usable"]) == ("head", "unreported", None)
    assert groups(cluster, "local") == []
