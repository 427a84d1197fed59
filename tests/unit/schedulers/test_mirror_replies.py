"""The replies that the mirror reads, and the settings that scheduler_config checks."""

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.runs import Run
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import SchedulerError, UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.mirror import queues
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.commands import Output
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.base import Job, State
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.gridengine import (
    diagnosis,
    instances,
    policies,
    qconf,
    requests,
    sched_conf,
    urgency,
)
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.readers import reader_for
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.slurm import nodes, versions
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.slurm import requests as slurm_requests

from tests.unit.scripted import scripted

COMPLEXES = qconf.complexes("#name\nnp_load_avg nla DOUBLE >=\nslots s INT <=\narch a STRING ==\n")
PRESENT = {
    "schedule_interval": "0:0:15",
    "load_formula": "np_load_avg",
    "weight_urgency": "0.100000",
    "halftime": "168",
    "report_pjob_tickets": "TRUE",
    "schedd_job_info": "false",
    "queue_sort_method": "load",
    "usage_weight_list": "cpu=1.000000,mem=0.000000",
    "params": "none",
}
LISTING = """<job_info><queue_info></queue_info><job_info><job_list state="pending"><JB_job_number>7</JB_job_number>
<JB_name>a&amp;b</JB_name><JB_owner>alice</JB_owner><state>hqw</state><full_job_name>a</full_job_name>
<hard_request name="h_vmem" resource_contribution="0">1024</hard_request></job_list></job_info></job_info>"""


@pytest.mark.parametrize(
    ("kind", "spellings", "canonical"),
    [
        ("TIME", ["3600", "1:0:0", "1::", "0:60:0"], "3600"),
        ("MEMORY", ["1K", "1024", "0x400", "1.024k"], "1K"),
        ("MEMORY", ["1k", "1000"], "1000"),
        ("MEMORY", ["1.5G", "1536M"], "1536M"),
        ("MEMORY", ["INFINITY", "infinity"], "inf"),
        ("DOUBLE", ["0.5", ".50"], "0.5"),
        ("BOOL", ["1", "TRUE", "true"], "true"),
        ("HOST", ["Node1", "node1"], "node1"),
        ("STRING", ["1K"], "1K"),
    ],
)
def test_equal_values_have_one_spelling(kind, spellings, canonical):
    assert {qconf.spelling(kind, text) for text in spellings} == {canonical}


def test_listing_that_is_cut_anywhere_is_refused():
    (row,) = requests.parse(LISTING, {"h_vmem": "MEMORY"})
    assert (row.entry.name, row.entry.request) == ("a&b", ("-l h_vmem=1K",))
    for length in range(len(LISTING)):
        with pytest.raises(SchedulerError):
            list(requests.parse(LISTING[:length], {}))


@pytest.mark.parametrize(
    ("letters", "reasons"),
    [("au", ["unknown"]), ("c", ["ambiguous"]), ("dE", ["disabled", "error"]), ("o", ["orphaned"]), ("Z", ["closed"])],
)
def test_grid_engines_state_letters_become_reasons(letters, reasons):
    fields = f"<name>q@n1</name><slots_used>0</slots_used><slots_total>4</slots_total><state>{letters}</state>"
    (queue,) = instances.parse(f"<job_info><Queue-List>{fields}</Queue-List></job_info>")
    assert ([condition.value for condition in queue.conditions], queue.load) == (reasons, None)


@pytest.mark.parametrize(
    ("state", "cpus", "reasons"),
    [
        ("idle+powered_down", "0/4/0/4", []),
        ("mixed+drain", "1/0/3/4", ["draining"]),
        ("down+drain+not_responding", "0/0/4/4", ["down", "drained", "unknown"]),
        ("idle+maintenance+reserved", "0/4/0/4", ["maintenance", "reserved"]),
    ],
)
def test_slurms_node_states_become_reasons(state, cpus, reasons):
    (queue,) = nodes.Listing("|").queues(f"batch|n1|up|{state}|{cpus}|N/A|none|\n")
    assert [condition.value for condition in queue.conditions] == reasons


@pytest.mark.parametrize(
    ("name", "reply", "expected"),
    [
        (
            "pbs",
            "n1\n  state = job-busy\n  resources_available.ncpus = 4\n  resources_assigned.ncpus = 4\n\n"
            "n2\n  state = state-unknown,offline\n  comment = fan\n",
            [("open", [], 4, 4), ("closed", ["unknown", "disabled"], None, None)],
        ),
        (
            "torque",
            "<Data><Node><name>n1</name><state>free</state><np>8</np><jobs>0-2,5/17.s1,6/18[2].s1</jobs></Node>"
            "<Node><name>n2</name><state>down</state><np>8</np></Node></Data>",
            [("open", [], 8, 5), ("closed", ["down"], 8, 0)],
        ),
        (
            "moab",
            '<Data><node NODEID="GLOBAL"/><node NODEID="n1" NODESTATE="Busy" RCPROC="8" RAPROC="0"/>'
            '<node NODEID="n2" NODESTATE="Drained" RCPROC="8" RAPROC="0"/></Data>',
            [("open", [], 8, 8), ("closed", ["drained"], 8, None)],
        ),
        (
            "lsf",
            "HOST_NAME STATUS JL/U MAX NJOBS RUN\nn1 ok - - 2 2\nn2 closed_Wind - 4 0 0\n",
            [("open", [], None, 2), ("calendar", ["disabled by calendar"], 4, 0)],
        ),
        ("loadleveler", "n1!Idle\nn2!Drain\n", [("open", [], None, None), ("closed", ["drained"], None, None)]),
    ],
)
def test_other_schedulers_hosts_have_the_state_and_slots_that_they_list(name, reply, expected):
    found = queues.report(scripted(name, {"": reply}))["queues"]
    assert [queue["name"] for queue in found] == ["n1", "n2"]
    assert [(queue["status"], queue["reasons"], queue["slots"], queue["used"]) for queue in found] == expected


def test_quota_singles_out_users_unless_it_is_one_sum_for_all():
    rules = [
        "users * to slots=9",
        "name x users {*} to slots=1",
        "users a, \\\n   !b queues q to slots=2",
        "to slots=5",
    ]
    (quota,) = policies.parse_quotas("{\n name r\n" + "".join(f" limit {rule}\n" for rule in rules) + "}\n")
    assert quota.members == ("*", "a,!b")


def test_lists_that_hold_for_one_host_are_found():
    assert qconf.names("NONE,[node3=staff arusers],[@gpu=a,b]") == ["staff", "arusers", "a", "b"]


def test_one_message_for_each_host_becomes_one_for_all():
    said = [f'Job 7 (-l m=9G) cannot run at host "n{n}" because it offers only hc:m={n}G' for n in (1, 2, 3, 3)]
    assert diagnosis.condense(said) == ['cannot run at host "n1" because it offers only hc:m=1G (likewise n[2-3])']


@pytest.mark.parametrize(
    ("hosts", "never"),
    [("global - -\nn1 lx 4\n", True), ("global - -\nn1 - -\n", None), ("n1 lx 4\n  Host: hl:gpu=2\n", None)],
)
def test_unknown_resource_is_never_met_only_if_no_host_may_report_it(hosts, never):
    trial = "Job 7 cannot run because job requests unknown resource (gpu)\nverification: no suitable queues\n"
    details = "<detailed_job_info><djob_info/></detailed_job_info>"
    engine = scripted("gridengine", {"qalter": trial, "qhost": hosts, "qstat": details})
    job = Job("7", "7", Run("gridengine", "7"), "job", "alice", State.PENDING, "qw")
    assert diagnosis.diagnose(engine, job).never is never


def test_another_spelling_of_a_setting_is_no_change():
    wanted = {
        "schedule_interval": 15,
        "load_formula": " np_load_avg ",
        "weight_urgency": 0.1,
        "halftime": "168.0",
        "report_pjob_tickets": True,
        "schedd_job_info": "no",
        "usage_weight_list": "mem=0, cpu=1",
        "params": "NONE",
    }
    assert sched_conf.plan(PRESENT, wanted, COMPLEXES) == {}


def test_load_formula_loses_its_blanks():
    assert sched_conf.load_formula(" nla * 2.5\t- $slots + 1", COMPLEXES) == "nla*2.5-$slots+1"


@pytest.mark.parametrize("formula", ["", "none", "bogus", "arch", "2*slots", "slots*nla", "slots*2*3", "slots+", "a;b"])
def test_invalid_load_formula_is_refused(formula):
    with pytest.raises(UsageError, match="the old one stays"):
        sched_conf.plan(PRESENT, {"load_formula": formula}, COMPLEXES)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("weight_urgncy", 1),
        *(("weight_urgency", value) for value in (-1, "nan", 1e-9, True, None, [1])),
        *(("schedule_interval", value) for value in (0, "0:0:0", "5m", "1:30", "INFINITY")),
        ("halftime", 1.5),
        ("report_pjob_tickets", "maybe"),
        ("queue_sort_method", "foo"),
        ("params", "none\nhalftime 1"),
    ],
)
def test_wrong_setting_is_refused_by_name(name, value):
    with pytest.raises(UsageError, match=name):
        sched_conf.plan(PRESENT, {name: value}, COMPLEXES)


OPEN_CLUSTER_SCHEDULER = LISTING.replace(
    "<state>hqw</state>",
    "<JB_nppri>0.5</JB_nppri><state>qw</state><JAT_submission_time>2026-01-01T00:00:00.123456</JAT_submission_time>",
)


def test_open_cluster_schedulers_submission_time_is_read():
    engine = scripted("gridengine", {"qstat": OPEN_CLUSTER_SCHEDULER, "qconf -ssconf": "weight_urgency 1"})
    (job,) = urgency.observe(engine, thorough=False)["jobs"]
    (row,) = requests.parse(OPEN_CLUSTER_SCHEDULER, {})
    assert job["submit_time"] == row.entry.submitted == 1767225600


def test_qstat_without_finished_jobs_is_asked_without_them_but_a_later_failure_is_one():
    refusal = Output(1, "", "wrong argument to -s")
    engine = scripted("gridengine", {"qstat": [refusal, LISTING, LISTING, refusal, LISTING]})
    reader = reader_for(engine)
    assert len(reader.rows()) == len(reader.rows()) == 1
    assert [line.split()[-1] for line in engine.head.asked if line.startswith("qstat")] == ["prsz", "prs", "prsz"]
    with pytest.raises(SchedulerError):
        reader.rows()


def test_exclusive_job_of_slurm_26_05_is_in_a_category_of_its_own():
    common = {"JobArrayID": "7", "JobID": "7", "ArrayTaskID": "N/A", "State": "PENDING", "Partition": "p"}
    listing = [
        [{**common, "Exclusive": kind}.get(field, "0") for field in slurm_requests.FIELDS_WITH_EXCLUSIVE]
        for kind in ("NO", "NODE")
    ]
    shared, alone = (set(row.entry.request) for row in slurm_requests.rows(listing))
    assert alone ^ shared == {"exclusive=NODE"}
    assert [versions.has(versions.EXCLUSIVE_FIELD, {"SLURM_VERSION": v}) for v in ("25.11.2", "26.05.0")] == [
        False,
        True,
    ]
