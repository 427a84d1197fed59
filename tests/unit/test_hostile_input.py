"""Whatever users and schedulers write, each parser gives a result or one of our errors."""

import contextlib
import json

from ansible_collections.jobwarden.hpc.plugins.module_utils import hostlist, schedulers
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide import links, mpi
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.snapshot import Snapshot
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import SchedulerError, UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import details
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.gridengine import qstat
from ansible_collections.jobwarden.hpc.plugins.module_utils.text import printable
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.schedulers.test_gridengine import listing, row
from tests.unit.tables import Host, judge

PIECES = [
    *("7", "07", "-1", "9" * 900, "\u00b2", "\u0667", " ", "|", ":", ",", ";", "/", "..", "\\", '"', "%", "\n", "@0"),
    *("tcp://", "127.", "::1", "sge-", "slurm-", "-undefined", "prterun-", "/active_jobs/7.1", "_", "[", "]", "+", "."),
    *("--control-port", "orte_hnp_uri", "-H", "-P", "-sessionsuffix", "-port", "-p4amslave", "MPIRUN_HOST=", "lamd"),
]
awkward = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)
NAMES = sorted(
    {name for name in (*details.WANTED, *(v for each in mpi.ALL for v in each.rank_variables)) if name.isidentifier()}
)


@settings(max_examples=400)
@given(
    st.sampled_from(["rank", "ssh", "mpiexec", *details.MPI_DAEMONS]),
    st.lists(awkward, max_size=6),
    st.dictionaries(st.sampled_from(NAMES), awkward, max_size=12),
)
def test_no_command_or_environment_breaks_a_survey_or_reaches_another_user(program, arguments, env):
    host = Host()
    pid = host.add(" ".join([program, *arguments]), uid=2002, env=env)
    assert judge([host]).get(("node1", pid), ("spared",))[0] == "spared"
    (*_, process) = Snapshot.decode(json.loads(json.dumps(host.snapshot().encode()))).processes
    for link in (*process.traits.opened_links, *process.traits.started_via):
        assert links.owner(link) == 2002
        assert links.is_connection(link) or links.parse_launch(link)
    assert all(rank.rank >= 0 for each in mpi.ALL if (rank := each.rank(env)))


def test_long_repetitive_text_does_not_stall_a_survey():
    host = Host()
    for word in ("127." * 250 + "x", "a" * 60_000, "x;" + "tcp://" * 10_000):
        host.add(f"ssh n orte_hnp_uri {word} --control-port {word}:1 -p4amslave", env={"SSH_CONNECTION": word})
    assert len(host.snapshot().processes) == 4


@given(st.sampled_from(schedulers.NAMES), awkward | st.text(max_size=12))
def test_id_that_is_accepted_is_never_an_option_a_pattern_or_several_words(name, text):
    with contextlib.suppress(UsageError):
        accepted = schedulers.back_end(name).parse_id(text).id
        assert accepted[0].isalnum()
        assert accepted.isascii()
        assert not set(accepted) & set(" \n*?/\\\"'")


@given(awkward | st.text(max_size=12))
def test_any_host_list_is_expanded_or_refused(text):
    with contextlib.suppress(UsageError):
        assert all(host and not set(host) & set("[], \n") for host in hostlist.expand(text))


@given(st.data(), awkward)
def test_damaged_qstat_reply_is_an_error_or_still_has_its_job(data, damage):
    whole = listing(row(more="<tasks>1-9:2</tasks>"))
    at = data.draw(st.integers(0, len(whole)))
    with contextlib.suppress(SchedulerError):
        assert len(qstat.parse_table(whole[:at] + damage + whole[at + data.draw(st.integers(0, 5)) :])) == 1


@given(st.text())
def test_printable_text_has_no_control_characters(text):
    assert printable(text).isprintable()
