"""Over generated process tables, no guarded process is ever a member. The guards are restated here, independently."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.tables import ALICE, BOB, JOB, OTHER, STARTED, Host, members, variables

CONNECTIONS = ["10.0.0.1 40000 10.0.0.2 22", "10.0.0.2 40001 10.0.0.1 22"]
URI = "1.0;tcp://10.0.0.1:5000"
CGROUPS = {JOB: "7:freezer:/slurm/uid_2001/job_7/step_0\n", OTHER: "7:freezer:/slurm/uid_2001/job_8/step_0\n"}
COMMANDS = ["rank", "rank", "bash", "tmux", "sshd", "slurmd", "ssh node", f"orted -mca orte_hnp_uri {URI}", "mpirun"]
ENVIRONMENTS = [
    variables(JOB),
    variables(OTHER),
    {**variables(JOB), "SLURM_CLUSTER_NAME": "theirs"},
    {"OMPI_MCA_orte_hnp_uri": URI},
    *({"SSH_CONNECTION": connection} for connection in CONNECTIONS),
]

process = st.fixed_dictionaries(
    {
        "kind": st.sampled_from([*COMMANDS, JOB, JOB, OTHER]),
        "parent": st.integers(0, 30),
        "uid": st.sampled_from([ALICE, ALICE, ALICE, BOB, 0]),
        "env": st.lists(st.sampled_from(ENVIRONMENTS), max_size=3),
        "old": st.sampled_from([False, False, False, True]),
        "tty": st.booleans(),
        "cgroup": st.sampled_from([None, None, None, None, JOB, OTHER]),
        "connection": st.sampled_from(CONNECTIONS),
        "own": st.sampled_from([False] * 7 + [True]),
    }
)
tables = st.lists(st.lists(process, min_size=3, max_size=12), min_size=1, max_size=3)


def build(name, drawn, kind=Host):
    host = kind(name)
    for each in drawn:
        if each["kind"] in (JOB, OTHER):
            host.job(each["kind"])
            continue
        parent = host.stats[1 + each["parent"] % len(host.stats)]
        env = {key: value for some in each["env"] for key, value in some.items()}
        born = max(parent.start / 100, 10 if each["old"] else STARTED + 5)
        more = {"connection": each["connection"]} if each["kind"] == "ssh node" else {}
        cgroup = CGROUPS.get(each["cgroup"], "")
        pid = host.add(each["kind"], parent.pid, each["uid"], env, born, each["tty"], cgroup, **more)
        host.own += [pid] * each["own"]
    return host


def is_daemon(host, stat):
    parent = host.stats.get(stat.ppid)
    under_roots_sshd = stat.name == "sshd" and (parent.name, parent.euid) == ("sshd", 0)
    return under_roots_sshd or (stat.name in ("sshd", "slurmd") and stat.euid == 0)


def guard(host, pid):
    """Why the process may never be ended, if there is a reason."""
    stat, details = host.stats[pid], host.details[pid]
    lineage = [stat]
    while lineage[-1].pid not in host.supervisions and lineage[-1].ppid:
        lineage.append(host.stats[lineage[-1].ppid])
    supervisor = host.supervisions.get(lineage[-1].pid)
    if pid == 1 or pid in host.supervisions or pid in host.own:
        return "never signalled"
    if is_daemon(host, stat):
        return "sshd or the scheduler"
    if details.cgroup == CGROUPS[OTHER] or (supervisor and supervisor.run == OTHER):
        return "another live job's"
    if details.cgroup == CGROUPS[JOB]:
        return None
    if stat.euid != ALICE:
        return "another user's"
    # The generator puts processes in and out of cgroups at will; what is above one in a cgroup no longer counts.
    own_line = lineage[: next((n for n, each in enumerate(lineage) if host.details[each.pid].cgroup), None)]
    own_line = own_line[: next((n for n, each in enumerate(own_line) if each.name in ("sshd", "slurmd")), None)]
    if any(each.name == "tmux" for each in own_line):
        return "in a multiplexer"
    if supervisor or any(host.details[each.pid].cgroup for each in lineage):
        return None
    if any(each.name == "bash" and each.terminal for each in own_line):
        return "a login"
    if stat.start < 100 * (STARTED - 1):
        return "older than the job"
    env = dict(details.variables)
    if env.get(b"SLURM_JOB_ID") == b"8" or env.get(b"SLURM_CLUSTER_NAME") == b"theirs":
        return "names another job"
    return None


@settings(max_examples=400)
@given(tables)
def test_no_guarded_process_is_ever_a_member(drawn):
    hosts = {f"node{number}": build(f"node{number}", some) for number, some in enumerate(drawn)}
    assert {place: guard(hosts[place[0]], place[1]) for place in members(hosts.values())} == dict.fromkeys(
        members(hosts.values())
    )


@settings(max_examples=100)
@given(tables)
def test_job_script_is_always_a_member_and_the_order_of_hosts_does_not_matter(drawn):
    hosts = [build(f"node{number}", some) for number, some in enumerate(drawn)]
    script = hosts[0].job()
    found = members(hosts)
    assert ("node0", script) in found
    assert found == members(hosts[::-1])
