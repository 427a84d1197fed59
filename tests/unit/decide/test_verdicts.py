# ruff: noqa: E501
import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.evidence import Evidence, Kind, RememberedProcess
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.link_evidence import LinkEvidence
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.mpi import openmpi
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.runs import Run

from tests.unit.tables import ALICE, BOB, JOB, OTHER, STARTED, Host, case, judge, members, variables

CONNECTION = "10.0.0.1 40000 10.0.0.2 22"
URI = "12345.0;tcp://10.0.0.1:5000"


@pytest.mark.parametrize(
    "cgroup",
    [
        "7:freezer:/slurm/uid_2001/job_7/step_0\n0::/\n",
        "7:freezer:/slurm_n1/uid_2001/job_7\n",
        "0::/system.slice/slurmstepd.scope/job_7/step_extern/user/task_special\n",
        "0::/system.slice/n1_slurmstepd.scope/job_7/step_0/user/task_0\n",
    ],
)
def test_jobs_cgroup_settles_it_for_any_uid_and_no_longer_id(cgroup):
    host = Host()
    adopted = host.add("bash", uid=BOB, tty=True, cgroup=cgroup)
    host.add("sleep", cgroup=cgroup.replace("job_7", "job_71"))
    assert members([host]) == {("node1", adopted)}


@pytest.mark.parametrize("told_by", ["step daemon", "variable"])
def test_cgroup_named_by_sluid_is_resolved(told_by):
    cgroup = "0::/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_0/{}\n"
    host = Host()
    if told_by == "step daemon":
        supervisor = host.stats[host.job(cgroup=cgroup.format("user"))].ppid
        host.details[supervisor] = host.details[supervisor]._replace(cgroup=cgroup.format("slurm"))
    else:
        host.add("rank", env={**variables(JOB), "SLURM_JOB_SLUID": "sEKNKTV3WPV500"}, cgroup=cgroup.format("user"))
    scrubbed = host.add("sleep", cgroup=cgroup.format("user"))
    stranger = host.add("sleep", env=variables(JOB), cgroup=cgroup.replace("500", "600").format("user"))
    assert ("node1", scrubbed) in members([host])
    assert ("node1", stranger) not in members([host])


def test_variables_do_not_condemn_a_service_but_sshds_unit_is_none():
    host = Host()
    host.add("sshd", uid=0, cgroup="0::/system.slice/ssh.service\n")
    rank = host.add("rank", env=variables(JOB), cgroup="0::/system.slice/ssh.service\n")
    service = host.add("jupyter", env=variables(JOB), cgroup="0::/system.slice/jupyter.service\n")
    assert members([host]) == {("node1", rank)}
    assert "service" in judge([host])["node1", service][1]


@pytest.mark.parametrize(("uid", "ended"), [(0, False), (999, False), (1000, True), (65534, False), (100000, True)])
def test_variables_condemn_only_ordinary_accounts(uid, ended):
    host = Host()
    host.add("rank", uid=uid, env=variables(JOB))
    assert bool(members([host], case(uid=uid))) == ended


def test_orphan_in_a_members_session_is_a_member():
    host = Host()
    script = host.job()
    orphan = host.add("sleep", sid=script)
    assert ("node1", orphan) in members([host])


def test_users_program_with_a_scheduler_daemons_name_is_still_the_jobs():
    host = Host()
    namesake = host.add("slurmd", env=variables(JOB))
    host.add("slurmd", uid=0, env=variables(JOB))
    assert members([host]) == {("node1", namesake)}


def test_job_submitted_by_a_rank_does_not_condemn_that_ranks_launch():
    inherited = {"OMPI_MCA_orte_hnp_uri": URI}
    host = Host()
    host.add("rank", env=inherited)  # of a job whose launcher is elsewhere
    script = host.job(env=inherited)
    child = host.add("sleep", script, env={**variables(JOB), **inherited})
    assert members([host]) == {("node1", script), ("node1", child)}


def test_only_a_remote_shell_is_believed_when_it_repeats_a_daemons_command():
    host = Host()
    script = host.job()
    grep = host.add(f"grep orte_hnp_uri {URI}", script)
    host.add(f"orted -mca orte_hnp_uri {URI}")
    assert members([host]) == {("node1", script), ("node1", grep)}


def test_loopback_launches_of_two_hosts_are_not_one_launch():
    first, second = Host(), Host("node2")
    first.add("hydra_pmi_proxy --control-port localhost:4000", first.job())
    second.add("hydra_pmi_proxy --control-port localhost:4000")
    assert {host for host, _ in members([first, second])} == {"node1"}


def test_links_are_followed_through_any_number_of_hosts():
    hosts = [Host(f"node{number}") for number in range(6)]
    parent = hosts[0].job()
    for number, (near, far) in enumerate(zip(hosts, hosts[1:])):
        connection = f"10.0.0.{number} 40000 10.0.0.{number + 1} 22"
        near.add("ssh next", parent, connection=connection)
        parent = far.add("bash -c next", env={"SSH_CONNECTION": connection})
    assert ("node5", parent) in members(hosts[::-1])


def test_stored_link_does_not_reach_a_later_connection_from_the_same_port():
    host = Host()
    old = host.add("rank", env={"SSH_CONNECTION": CONNECTION})
    child = host.add("helper", old, env={"SSH_CONNECTION": CONNECTION}, born=STARTED + 900)
    host.add("rsync", env={"SSH_CONNECTION": CONNECTION}, born=STARTED + 900)
    links = {f"{ALICE} ssh {CONNECTION}": (LinkEvidence((Evidence(JOB, Kind.CONNECTION, True),), until=STARTED + 100),)}
    assert members([host], links=links) == {("node1", old), ("node1", child)}


@pytest.mark.parametrize("changed", [{}, {"start": 1}, {"boot_id": "earlier"}, {"uid": BOB}])
def test_remembered_process_must_be_the_very_same(changed):
    host = Host()
    pid = host.add("sleep")
    entry = RememberedProcess(pid, host.stats[pid].start, ALICE, Evidence(JOB, Kind.SUPERVISOR, True), "boot")._replace(
        **changed
    )
    assert bool(members([host], remembered={"node1": [entry]})) == (not changed)


def test_run_that_we_did_not_delete_keeps_all_that_is_younger_than_its_step_daemon():
    host = Host()
    earlier = host.add("rank", env=variables(JOB), born=STARTED + 1)
    host.add("rank", host.job(born=STARTED + 50), env=variables(JOB), born=STARTED + 51)
    host.add("helper", env=variables(JOB), born=STARTED + 51)
    assert members([host], case(deleted=False)) == {("node1", earlier)}


def test_later_run_of_a_deleted_job_is_spared():
    host = Host()
    host.add("rank", env={**variables(JOB), "SLURM_RESTART_COUNT": "1"})
    assert members([host]) == set()
    assert members([host], case(restart=1)) != set()


def test_inherited_variables_are_excused_only_when_the_job_is_known_to_have_them():
    host = Host()
    host.add("rank", env={**variables(JOB), "PBS_JOBID": "5.server"})
    named = host.snapshot().processes[-1].traits.named_jobs
    assert members([host]) == set()
    assert members([host], case(inherited=tuple(run for run in named if run != JOB))) != set()


def test_slurms_task_epilog_is_left_to_finish():
    host = Host()
    supervisor = host.stats[host.job()].ppid
    hook = host.add("epilog", supervisor, env={**variables(JOB), "SLURM_SCRIPT_CONTEXT": "epilog_task"})
    child = host.add("cp", hook)
    assert judge([host])["node1", child] == ("spared", "the scheduler's prolog or epilog")


def test_step_daemon_of_another_cluster_with_the_same_job_id_is_not_ours():
    host = Host()
    host.add("rank", host.job(env={"SLURM_CLUSTER_NAME": "theirs"}))
    assert members([host]) == set()


# MPIs that cannot be installed: the client's command on the job's host, then the remote command and variables.
SYNTHETIC = {
    "Open MPI 5": ('ssh n2 prted --prtemca prte_hnp_uri "prterun-n1-9@0.0;tcp://10.0.0.1:{}:24"', "prted --prtemca prte_hnp_uri prterun-n1-9@0.0;tcp://10.0.0.1:{}:24", ""),
    "Open MPI 6": ('rsh n2 ompi-prted --prtemca prte_hnp_uri "prterun-n1-9@0.0;tcp://10.0.0.1:{}:24"', "ompi-prted --prtemca prte_hnp_uri prterun-n1-9@0.0;tcp://10.0.0.1:{}:24", ""),
    "Intel MPI starting": ("rsh n2 /i/hydra_bstrap_proxy --upstream-host n1 --upstream-port {}", "hydra_bstrap_proxy --upstream-host n1 --upstream-port {}", ""),
    "Intel MPI before 2019": ("rsh n2 /i/pmi_proxy --control-port n1:{}", "/i/pmi_proxy --control-port n1:{}", ""),
    "MVAPICH 1": ("rsh n2 cd /w; /usr/bin/env MPIRUN_HOST=n1 MPIRUN_PORT={} MPIRUN_RANK=1 MPIRUN_ID=9 ./a", "./a", "MPIRUN_HOST=n1 MPIRUN_PORT={} MPIRUN_ID=9"),
    "mpirun_rsh": ("rsh n2 env MPISPAWN_MPIRUN_HOST=n1 MPISPAWN_MPIRUN_PORT={} /m/mpispawn 0", "/m/mpispawn 0", "MPISPAWN_MPIRUN_HOST=n1 MPISPAWN_MPIRUN_PORT={}"),
    "smpd": ("rsh n2 /m/smpd -port {} -d 0", "/m/smpd -port {} -d 0", ""),
    "smpd already booted": ("/m/mpiexec -machinefile hosts -port {} ./a", "/m/smpd -port {} -d 0", ""),
    "MPICH2 over rsh": ("rsh n2 env PMI_RANK=1 PMI_KVS=k PMI_ROOT_HOST=n1 PMI_ROOT_PORT={} ./a", "./a", "PMI_KVS=k PMI_ROOT_HOST=n1 PMI_ROOT_PORT={}"),
    "ch_p4": ("rsh n2 -l alice -n /w/a n1 {} \\-p4amslave \\-p4yourname n2", "/w/a n1 {} -p4amslave -p4yourname n2", ""),
}  # fmt: skip


@pytest.mark.parametrize(("client", "command", "assignments"), SYNTHETIC.values(), ids=SYNTHETIC)
def test_launch_is_traced_and_the_owners_other_launch_is_not(client, command, assignments):
    master, remote = Host(), Host("node2")
    master.add(client.format(4001), master.add("mpirun", master.job()))
    master.add(client.format(4002), master.add("mpirun", master.job(OTHER)))
    started = {}
    for port in (4001, 4002, 400):
        env = dict(word.split("=") for word in assignments.format(port).split())
        top = remote.add(command.format(port), env=env)
        started[port] = {("node2", top), ("node2", remote.add("./child", top))}
    assert {place for place in members([master, remote]) if place[0] == "node2"} == started[4001]


@pytest.mark.parametrize("prefix", ["", "ompi-"])
def test_daemon_that_is_meant_to_last_needs_evidence_of_its_own(prefix):
    host = Host()
    machine = host.add(f"{prefix}prted --prtemca prte_hnp_uri {prefix}prte-n1-9@0.0;tcp://10.0.0.1:4001")
    rank = host.add("rank", machine, env=variables(JOB))
    host.add("rank", machine)
    assert members([host]) == {("node1", rank)}


def test_lam_session_names_its_job():
    host = Host()
    host.add("lamd -H 10.0.0.1 -P 4001 -n 1 -o 0 -sessionsuffix sge-7-3")
    assert host.snapshot().processes[-1].traits.named_jobs == (Run("gridengine", "7", "3"),)


def test_open_mpi_5_launch_whose_launcher_has_the_same_pid_is_spared():
    host, same = Host(), {"PMIX_NAMESPACE": "prterun-node1-1@1"}
    launcher = host.add("prterun", host.job())
    host.add("rank", launcher, env=same)
    other = host.add("rank", host.add("prterun"), env=same)
    assert ("node1", other) not in members([host])


def test_open_mpi_5_port_is_not_its_netmask():
    launch = openmpi.SIGNATURE.in_command(
        'prted --prtemca prte_hnp_uri "prterun-n1-9@0.0;tcp://10.0.0.1,10.1.0.1:34317:24,16"'
    )
    assert (launch.hosts, launch.port) == ("10.0.0.1,10.1.0.1", "34317")


@pytest.mark.parametrize("name", ["sshd", "res"])
def test_users_own_program_with_a_daemons_name_is_traced_like_any_other(name):
    host = Host()
    host.add("ssh node1", host.job(), connection=CONNECTION)
    session = host.add("sshd", host.add("sshd", uid=0))
    own = host.add(name, session, env={"SSH_CONNECTION": CONNECTION})
    assert members([host]) & {("node1", session), ("node1", own)} == {("node1", own)}
