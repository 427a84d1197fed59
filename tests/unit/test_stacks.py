"""Ranks are grouped by where they are."""

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.stacks import Stack
from ansible_collections.jobwarden.hpc.plugins.module_utils.ranks import stacks


def lines(*texts, problem=""):
    """Each text is one rank's frames, the innermost first, as function or function=source."""
    traces = [Stack("gdb", [frame.partition("=")[::2] for frame in text.split()], problem) for text in texts]
    traced = [stacks.Traced(rank, "node1", 100 + rank, trace) for rank, trace in enumerate(traces)]
    return [line.partition("  (")[0] for line in stacks.lines(stacks.groups(traced))]


@pytest.mark.parametrize(
    ("ranks", "expected"),
    [
        (
            ["poll PMPI_Barrier main=/a/h.c:6 _start", "PMPI_Recv main=h.c:4", "?? MPI_Barrier main=h.c:6 ?? ??"],
            ["0,2: MPI_Barrier <- main h.c:6", "1: MPI_Recv <- main h.c:4"],
        ),
        (
            ["MPI_Barrier main=h.c:6", "MPI_Barrier main=h.c:9"],
            ["0: MPI_Barrier <- main h.c:6", "1: MPI_Barrier <- main h.c:9"],
        ),
        (["solve=s.c:10 main=h.c:3", "solve=s.c:12 main=h.c:3"], ["0-1: solve <- main h.c:3"]),
        (["PMPI_Bcast ad_open PMPI_File_open main"], ["0: MPI_File_open <- main"]),
        (["poll PMPI_Recv mpi_setup_=a.f:2 MAIN__"], ["0: MPI_Recv <- mpi_setup_ a.f:2 <- MAIN__"]),
        (["poll pmpi_recv_ MAIN__=a.f:7"], ["0: MPI_Recv <- MAIN__ a.f:7"]),
        (["a b c d e f g main"], ["0: a <- b <- c <- d <- ... <- main"]),
        (["\x1b[2J main"], ["0: \\x1b[2J <- main"]),
    ],
)
def test_groups(ranks, expected):
    assert lines(*ranks) == expected


def test_wait_channel_is_never_taken_for_a_stack():
    assert lines("do_poll", problem="no debugger") == ["0: do_poll [wait channel; no debugger]"]
