"""The live Maui model beside the real `diagnose -p`."""

import time

import pytest

from tests.lab import maui_queue
from tests.lab.cluster import wait_until

SERVERS = ("maui",)
NODES = 2
# So long that no window ends during a test.
WINDOW = 1000 * 86400
FAIRSHARE = f"""FSINTERVAL {WINDOW}
FSDEPTH 3
FSDECAY 0.5
FSWEIGHT 2
FSUSERWEIGHT 3
FSGROUPWEIGHT 5
FSACCOUNTWEIGHT 7
FSQOSWEIGHT 11
FSCLASSWEIGHT 13
USERCFG[DEFAULT] FSTARGET=25
USERCFG[alice] FSTARGET=60 QLIST=hi:lo QDEF=lo
USERCFG[bob] ADEF=phys
GROUPCFG[alice] FSTARGET=90+
GROUPCFG[bob] FSTARGET=5-
ACCOUNTCFG[phys] FSTARGET=30
ACCOUNTCFG[chem] FSTARGET=10 QLIST=mid
QOSCFG[lo] FSTARGET=20
QOSCFG[hi] FSTARGET=15 QTWEIGHT=40 XFWEIGHT=9
CLASSCFG[batch] FSTARGET=50
ENABLENEGJOBPRIORITY TRUE
ENABLEMULTIREQJOBS TRUE
DEFERTIME 0
"""
# A second of waiting is worth ten points.
WAITING = "QUEUETIMEWEIGHT 600\nXFACTORWEIGHT 100\n"
EARLIER_USAGE = "user bob 30\ngroup bob 30\nacct chem 20\nqos hi 10\nclass batch 30\nsched total 40\n"


def our_rows(cluster, *options):
    return maui_queue.rows(cluster.run(["jobwarden", "priority", "--format=diagnose", *options]).stdout)


def test_every_job_has_mauis_name_and_numbers(cluster):
    maui_queue.fill(cluster)
    for rules in maui_queue.RULES:
        real = maui_queue.rows(maui_queue.diagnose(cluster, rules))

        ours = our_rows(cluster)

        assert len(real) > 20
        assert ours == real


def record_usage(cluster, policy):
    """Run two jobs until Maui has written what they used, and make up three earlier windows."""
    start = int(time.time()) // WINDOW * WINDOW
    present = cluster.file(f"/var/spool/maui/stats/FS.{start}")
    present.unlink(missing_ok=True)
    maui_queue.restart(cluster, policy + "CHECKPOINTINTERVAL 1\n", mode="NORMAL")
    for user, slots in (("alice", 3), ("bob", 2)):
        cluster.run(f"qsub -l nodes=1:ppn={slots},walltime=600 <<<'sleep 600'", user=user)
    wait_until(lambda: present.exists() and {"alice", "bob"} <= set(present.read_text().split()), "the usage")
    cluster.run("qdel $(qselect -s R)")
    wait_until(lambda: not cluster.queue("torque"), "the jobs to end")
    for age in (1, 2, 3):
        cluster.write(f"/var/spool/maui/stats/FS.{start - age * WINDOW}", EARLIER_USAGE, mode=0o644)


@pytest.mark.parametrize("kind", ["DEDICATEDPS", "DEDICATEDPES%"])
def test_queue_time_and_fairshare_are_mauis(cluster, kind):
    policy = f"FSPOLICY {kind}\n{FAIRSHARE}{WAITING}"
    record_usage(cluster, policy)
    released = cluster.run("qsub -h -l walltime=300 <<<true", user="bob").stdout.strip()
    maui_queue.fill(cluster)
    maui_queue.restart(cluster, policy)
    cluster.run(["qrls", released])
    cluster.run("jobwarden priority --save /tmp/queue.json")

    # Maui reads the clock once in each pass, so its numbers are those of one second between these two.
    first, iteration = int(time.time()), maui_queue.iteration(cluster)
    wait_until(lambda: maui_queue.iteration(cluster) > iteration + 1, "Maui's next pass")
    real = maui_queue.rows(cluster.run("diagnose -p").stdout)
    last = int(time.time())

    ours = [our_rows(cluster, "--snapshot=/tmp/queue.json", f"--at={second}") for second in range(first, last + 1)]
    assert len(real) > 20
    assert max(ours, key=lambda rows: len(set(rows) & set(real))) == real
