"""The list of ranks, against what /proc and the ranks themselves say."""

import json
import re
import signal

import pytest

from tests.integration.cleaning import LEAK, hosts_of, leak, left, places, ranks
from tests.integration.sweeping import launch_by_hand
from tests.lab.cluster import wait_until

RECIPES = {
    "gridengine": [
        ("openmpi ssh daemon", "loose"),
        ("openmpi native plain", "tight"),
        ("mpich native daemon", "tight"),
    ],
    "slurm": [
        ("openmpi srun daemon", ""),
        ("mpich srun plain", ""),
        ("mpich native plain", ""),
        ("lam ssh daemon", ""),
    ],
    "either": [("mpich selfssh plain", "loose"), (LEAK, "loose")],
}


def listing(cluster, scheduler, *arguments, **options):
    return cluster.jobwarden("ranks", "--scheduler", scheduler, *arguments, **options)


def rank_variable(cluster, row):
    environ = cluster.file(f"/proc/{row['pid']}/environ", row["host"]).read_text(errors="replace")
    return int(re.search(r"\0(?:OMPI_COMM_WORLD_RANK|PMI_RANK|PMIX_RANK|LAMRANK)=(\d+)", "\0" + environ)[1])


def test_every_mpi_is_listed_once_for_each_rank_and_no_job_is_disturbed(cluster, scheduler):
    recipes = RECIPES[scheduler] + RECIPES["either"]
    jobs = [
        cluster.start_mpi(scheduler, recipe, pe=pe, nodes=2, ranks_per_host=1 + ("srun" not in recipe))
        for recipe, pe in recipes
    ]
    before = left(cluster)
    result = listing(cluster, scheduler, "--daemons")
    for job, (recipe, _) in zip(jobs, recipes):
        rows = [row for row in result["ranks"] if row["job"] == job]
        size = 2 if "srun" in recipe else 4
        assert [row["rank"] for row in rows] == list(range(size)), recipe
        assert [rank_variable(cluster, row) for row in rows] == list(range(size))
        assert sorted(row["local_rank"] for row in rows) == sorted(list(range(size // 2)) * 2)
        assert {(row["program"], row["trouble"]) for row in rows} == {(f"rank.{recipe.split()[0]}", None)}
        (space,) = [space for space in result["namespaces"] if space["job"] == job]
        (launcher,) = [p for p in before if (p.host, p.pid) == tuple(space["launcher"].values())]
        assert re.match(r"\S*(mpirun|srun)", launcher.command)
        assert (space["size"], space["missing"]) == (size, [])
        assert sum(row["job"] == job for row in result["daemons"]) >= 1
        # A helper that a rank forked has its variables, and is no rank.
        assert all(cluster.run(f"ps -o ppid= {row['pid']}", row["host"]).stdout.strip() != "1" for row in rows)
    assert left(cluster) == before


def test_selection_by_job_namespace_and_launcher(cluster):
    job = cluster.start_mpi("slurm", "openmpi ssh plain")
    cluster.start_mpi("slurm", "mpich ssh plain", user="bob")
    its = places(ranks(cluster))
    (space,) = listing(cluster, "slurm", job)["namespaces"]
    for choice in (
        [job],
        ["--namespace", space["namespace"]],
        ["--launcher", "{host}:{pid}".format_map(space["launcher"])],
    ):
        assert {(row["host"], row["pid"]) for row in listing(cluster, "slurm", *choice)["ranks"]} == its
    assert {(row["host"], row["pid"]) for row in listing(cluster, "slurm", user="alice")["ranks"]} == its
    assert listing(cluster, "slurm", "999999")["ranks"] == []


def test_leftovers_and_launches_outside_any_scheduler_are_listed(cluster):
    job, leaked = leak(cluster, "slurm")
    launcher, by_hand = launch_by_hand(cluster, source="head")
    result = listing(cluster, "slurm")
    assert {(row["job"], row["host"], row["pid"]) for row in result["ranks"]} == {
        *((job, *place) for place in places(leaked)),
        *((None, *place) for place in places(by_hand)),
    }
    assert [(space["missing"], space["launcher"]) for space in result["namespaces"]] == [
        ([0], None),
        ([], {"host": "head", "pid": launcher.pid}),
    ]


def test_ranks_with_no_environment_are_listed_without_a_number(cluster):
    job = cluster.start_mpi("gridengine", "openmpi ssh envi")
    rows = listing(cluster, "gridengine", job)["ranks"]
    assert {(row["host"], row["pid"], row["rank"]) for row in rows} == {
        (*place, None) for place in places(ranks(cluster))
    }


def test_stopped_zombie_and_missing_ranks_are_pointed_at(cluster):
    job = cluster.start_mpi("slurm", "mpich ssh plain")
    cluster.signal(cluster.processes("alice", r"^\S*(mpirun|hydra_pmi_proxy)"), signal.SIGSTOP)
    cluster.signal(ranks(cluster, hosts=["node2"]), signal.SIGSTOP)
    cluster.signal(ranks(cluster, hosts=["node3"]), signal.SIGKILL)
    for host, state in (("node2", "T"), ("node3", "Z")):
        look = ["pgrep", "--runstates", state, "-x", "rank.mpich"]
        wait_until(lambda look=look, host=host: cluster.run(look, host, check=False).stdout, f"state {state}")
    wait_until(lambda: not ranks(cluster, hosts=["node3"]), "the rank to die")
    rows = listing(cluster, "slurm", job)["ranks"]
    assert [(row["rank"], row["trouble"]) for row in rows] == [(0, None), (1, "stopped"), (2, "zombie"), (3, None)]

    cluster.signal(cluster.processes("alice", "hydra_pmi_proxy", ["node3"]), signal.SIGKILL)
    wait_until(lambda: not left(cluster, hosts=["node3"]), "the proxy to die")
    assert "Missing ranks: 2\n" in cluster.run(["jobwarden", "ranks", "--scheduler", "slurm", job]).stdout
    with cluster.frozen("node4", "sshd"):
        partial = listing(cluster, "slurm", "--deadline", "4", job, status=1)
    assert (partial["namespaces"][0]["missing"], partial["hosts"]["unreachable"]) == ([], ["node4"])


def test_idle_rank_among_busy_ones_is_pointed_at(cluster):
    job = cluster.start_mpi("slurm", "mpich ssh busy", nodes=3)
    for rank in ranks(cluster):  # enough to be busy on a loaded machine, and not so much as to starve other tests
        cluster.run(["renice", "-n", "-5", rank.pid], rank.host)

    def troubles():
        return [row["trouble"] for row in listing(cluster, "slurm", "--sample", "0.5", job)["ranks"]]

    wait_until(lambda: troubles() == [None, None, "idle"], "the idle rank to stand out", 30)


def test_node_table_has_state_slots_and_use(cluster, scheduler):
    job = cluster.start_mpi(scheduler, LEAK, nodes=2)
    used = hosts_of(cluster, scheduler, job)
    idle = max(set(cluster.nodes) - set(used))
    close, reopen = {
        "gridengine": (f"qmod -d all.q@{idle}", f"qmod -e all.q@{idle}"),
        "slurm": (f"scontrol update node={idle} state=drain reason=x", f"scontrol update node={idle} state=resume"),
    }[scheduler]
    cluster.run(close)
    nodes = {node.pop("host"): node for node in listing(cluster, scheduler, "--nodes")["nodes"]}
    cluster.run(reopen)
    assert nodes[used[0]] == {"state": "up", "slots": 32, "in_use": 1, "ranks": 1}
    assert nodes[idle]["state"] in ("disabled", "drained")


@pytest.mark.parametrize(
    "flags", ["--system-server-first --wait-to-connect 1 --num-connect-retries 2 --tmpdir /x", "--nodes -v"]
)
def test_pps_takes_the_originals_flags(cluster, flags):
    launcher, its = launch_by_hand(cluster)
    launch_by_hand(cluster, user="bob", source="node4")
    uri = re.search(r"orte_hnp_uri (\S+)", min(cluster.processes("alice", "^orted")).command)[1]
    for choice in (["--uri", uri], ["--pid", f"file:{cluster.write('/tmp/pid', str(launcher.pid))}"]):
        lines = cluster.run(["pps", *flags.split(), *choice, "--parseable"]).stdout.splitlines()
        rows = [dict(zip(fields[::2], fields[1::2])) for fields in (line.split(":") for line in lines)]
        assert places(its) <= {(row["node"], int(row["pid"])) for row in rows if "process" in row}
    assert re.match(r"Active nspaces: \d+,\d+\n", cluster.run(["pps", *flags.split()]).stdout)


def test_playbook_prints_the_table_and_saves_the_commands_structure(cluster):
    job = cluster.start_mpi("slurm", LEAK)
    shown = cluster.playbook("list_ranks", job=job, scheduler="slurm", report="/tmp/ranks.json").stdout
    assert all(re.search(rf"{rank.host} +{rank.pid} +(sleeping|running)", shown) for rank in ranks(cluster))
    assert json.loads(cluster.file("/tmp/ranks.json").read_text()).keys() == listing(cluster, "slurm", job).keys()


def test_ranks_of_a_heterogeneous_jobs_other_component_are_not_missing(cluster):
    script = "srun --mpi=pmi2 /srv/bin/rank.mpich plain : /srv/bin/rank.mpich plain"
    job = cluster.submit("slurm", script, "-n1", ":", "-N1", "-n2", "-o", "/dev/null")
    wait_until(lambda: len(ranks(cluster)) == 3, "the ranks")
    for asked, found in (([], [0, 1, 2]), ([job], [0, 1, 2]), ([f"{job}+1"], [1, 2])):
        result = listing(cluster, "slurm", *asked)
        assert sorted(row["rank"] for row in result["ranks"]) == found
        assert not any(space["missing"] for space in result["namespaces"])


def test_job_that_the_scheduler_does_not_have_is_said_to_be_unlisted(cluster, scheduler):
    assert listing(cluster, scheduler, "9999")["notes"] == [f"{scheduler} does not list job 9999."]


def test_job_of_the_same_number_under_the_other_scheduler_is_not_counted(cluster):
    def next_number(scheduler):
        return int(cluster.submit(scheduler, "true")) + 1

    numbers = {scheduler: next_number(scheduler) for scheduler in cluster.schedulers}
    while len(set(numbers.values())) > 1:
        behind = min(numbers, key=numbers.get)
        numbers[behind] = next_number(behind)
    (job,) = {cluster.start_mpi(scheduler, "mpich ssh plain", nodes=2) for scheduler in cluster.schedulers}

    for arguments in ([], [job]):
        result = listing(cluster, "slurm", *arguments)
        assert [(row["job"], row["ranks"]) for row in result["jobs"]] == [(job, 2)]
        assert [row["scheduler"] for row in result["ranks"]].count("slurm") == 2
    assert len(result["ranks"]) == 2


def test_drop_ins_print_the_lines_that_callers_of_the_originals_read(cluster):
    job = cluster.submit("gridengine", "true", "-h")

    assert cluster.run(["pps"]).stderr == "Active nspaces: \n"
    assert cluster.run("pps 2>&1").stdout.count("Active nspaces") == 1
    said = cluster.run(["cdel", job, "999999"], check=False).stdout.splitlines()
    assert said[:2] == ["Warning: job 999999 is not known by GridEngine", f"Deleting job(s) {job} from GridEngine"]
    assert cluster.run(["cdel", "-u", "bob"]).stdout.startswith("No jobs for bob\n")
