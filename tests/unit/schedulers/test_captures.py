"""The parsers on output that real schedulers printed. It is not ours to ship, so without it there are no cases."""

import os
import re
from pathlib import Path

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import SchedulerError

from tests.unit.scripted import scripted

CORPUS = Path(os.environ.get("JOBWARDEN_CORPUS") or Path(__file__).resolve().parents[4] / "shared/corpus")
# How to count a capture's jobs without the parser.
ROW = {
    "pbspro": r"Job Id: ",
    "torque": r"<Job>",
    "moab": r"<job ",
    "lsf": r'"JOBID"',
    "loadleveler": r"Job Step Id:",
    "gridengine": r"<job_list",
}


def jobs(name, part=0):
    text = (CORPUS / name).read_text()
    family = name.partition("/")[0]
    if family == "moab":  # the queue and the finished jobs, one document after the other
        text = text.split("</Data>")[part] + "</Data>"
    found = scripted(family.removesuffix("pro"), {"": text}).describe()
    assert family == "gridengine" or len(found) == len(re.findall(ROW[family], text))
    return found


if CORPUS.is_dir():

    @pytest.mark.parametrize(
        ("name", "index", "fields"),
        [
            ("pbspro/aiida_qstat_f.txt", 0, {"id": "68350.mycluster", "slots": 240, "time_limit": 3600}),
            ("pbspro/aiida_qstat_f.txt", 2, {"owner": "user02", "hosts": ("b141", "b142", "b143", "b144")}),
            ("pbspro/aiida_qstat_f_newlines.txt", 1, {"id": "555716", "native_state": "R", "slots": 96}),
            ("torque/pcluster_qstat_x.xml", 1, {"number": "150", "hosts": ("ip-10-0-1-95", "ip-10-0-1-168")}),
            ("torque/pcluster_qstat_x.xml", 5, {"number": "166[]", "tasks": (range(2, 3),)}),
            ("moab/tardis_showq.xml", 1, {"id": "4761849", "native_state": "Idle", "started": None, "slots": 20}),
            ("moab/tardis_showq_running.xml", 0, {"id": "4761849", "hosts": ("n3559.nemo.privat",)}),
            ("lsf/batcheuphoria_bjobs_done.json", 0, {"id": "22005", "hosts": ("exec-host",), "time_limit": 600}),
            ("lsf/batcheuphoria_bjobs_records.json", 0, {"id": "487641", "native_state": "EXIT"}),
            ("loadleveler/nwpc_llq_l_parallel_running.txt", 0, {"id": "cma19n04.6173907.0", "slots": 128}),
        ],
    )
    def test_capture_is_read_whole(name, index, fields):
        job = jobs(name)[index]

        assert {field: getattr(job, field) for field in fields} == fields

    def test_moab_finished_job_has_its_exit_status():
        assert [job.ending.exit_status for job in jobs("moab/tardis_showq.xml", part=1)] == [0]

    def test_torque_empty_queue_and_hosts():
        nodes = (CORPUS / "torque/pcluster_pbsnodes_x.xml").read_text()

        assert jobs("torque/pcluster_qstat_x_empty.xml") == []
        assert scripted("torque", {"pbsnodes": nodes}).hosts() == ["ip-10-0-0-196", "ip-10-0-1-242"]

    def test_grid_engine_requests_give_slots_and_limits():
        assert all(job.slots and job.time_limit for job in jobs("gridengine/ood_qstat_r.xml"))

    def test_loadleveler_waiting_step_is_read_once_the_listing_is_complete():
        text = (CORPUS / "loadleveler/nwpc_llq_l_parallel_idle.txt").read_text()

        (job,) = scripted("loadleveler", {"llq": f"{text}\n1 job step(s) in query"}).jobs()

        assert (job.native_state, job.hosts, job.started) == ("Idle", (), None)

    @pytest.mark.parametrize(
        "name", ["lsf/pysqa_bjobs.txt", "loadleveler/nwpc_llq_simple.txt", "loadleveler/nwpc_llq_l_parallel_idle.txt"]
    )
    def test_capture_in_another_format_or_without_its_end_is_refused(name):
        with pytest.raises(SchedulerError):
            jobs(name)
