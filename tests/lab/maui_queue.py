"""A varied Torque queue under Maui. No weight of POLICY depends on the time, so two looks give the same numbers."""

import re

from tests.lab.cluster import wait_until

POLICY = """QUEUETIMEWEIGHT 0
USERWEIGHT 2
GROUPWEIGHT 3
ACCOUNTWEIGHT 5
QOSWEIGHT 7
CLASSWEIGHT 11
NODEWEIGHT 13
PROCWEIGHT 17
MEMWEIGHT 1
SWAPWEIGHT 1
DISKWEIGHT 1
PEWEIGHT 19
WALLTIMEWEIGHT 1
USERCFG[alice] PRIORITY=100 QLIST=hi:lo QDEF=lo
USERCFG[bob] PRIORITY=10 ADEF=phys
GROUPCFG[bob] PRIORITY=20
ACCOUNTCFG[phys] PRIORITY=30
ACCOUNTCFG[chem] PRIORITY=35 QLIST=mid
QOSCFG[hi] PRIORITY=40
QOSCFG[mid] PRIORITY=9
QOSCFG[lo] PRIORITY=4
CLASSCFG[batch] PRIORITY=50
"""
RULES = {
    "plain": "ENABLEMULTIREQJOBS TRUE\nDEFERTIME 0\n",
    "exact": "JOBNODEMATCHPOLICY EXACTNODE\n",
}
REQUESTS = {
    "alice": [
        *("", "-h", "-t 1-2", "-a 203001010000", "-A chem", "-l qos=hi", "-W x=QOS:hi", "-W x=QOS:mid"),
        *("-l nodes=1", "-l nodes=2", "-l nodes=2:ppn=4", "-l nodes=1:ppn=1", "-l nodes=1:fast:ppn=3"),
        *("-l nodes=node1:ppn=2+node2", "-l nodes=node1+1:ppn=2", "-l nodes=1:ppn=4+1:ppn=2,mem=1gb"),
        *("-l procs=6", "-l procs=6,pmem=300mb", "-l ncpus=4", "-l ncpus=4,mem=2gb"),
        *("-l nodes=1:ppn=2,mem=2gb", "-l nodes=2:ppn=3,pmem=1gb,mem=1gb"),
        *("-l nodes=1:ppn=2,file=10mb", "-l nodes=1:ppn=2,vmem=3gb", "-l pvmem=20gb"),
    ],
    "bob": ["", "-A chem -W x=QOS:mid", "-W x=QOS:hi", "-l nodes=2:ppn=2"],
}
CONFIG = "/var/spool/maui/maui.cfg"


def fill(cluster):
    """Stop Maui, and submit the queue."""
    _stop(cluster)
    for user, requests in REQUESTS.items():
        submissions = [f"qsub -l walltime={100 + 7 * n} {request} <<<true" for n, request in enumerate(requests)]
        cluster.run(" && ".join([*submissions, "qsub -l nodes=1:ppn=2,cput=600 <<<true", "qsub <<<true"]), user=user)


def restart(cluster, policy, mode="TEST"):
    """In TEST mode, Maui ranks jobs and starts none."""
    _stop(cluster)
    kept = ("SERVERHOST", "ADMIN1", "RMCFG", "RMPOLL", "SERVERPORT", "LOG")
    lines = [line for line in cluster.file(CONFIG).read_text().splitlines(keepends=True) if line.startswith(kept)]
    cluster.write(CONFIG, "".join(lines) + f"SERVERMODE {mode}\n" + policy, mode=0o644)
    cluster.run("rm -f /var/spool/maui/maui.ck*; $(dirname $(command -v diagnose))/../sbin/maui </dev/null &>/dev/null")
    # The first pass reads the jobs, and the next reads them again by slightly different rules.
    wait_until(lambda: iteration(cluster) >= 2, "Maui")


def iteration(cluster):
    """The number of Maui's present pass over the queue."""
    found = re.search(r"iteration +(\d+)", cluster.run("showstats -v", check=False).stdout)
    return int(found[1]) if found else 0


def diagnose(cluster, rules):
    """Maui's `diagnose -p` under POLICY and one of RULES."""
    restart(cluster, POLICY + RULES[rules])
    return cluster.run("diagnose -p").stdout


def rows(text):
    """The jobs' lines and the footer. Maui does not promise an order among equals."""
    return sorted(line for line in text.splitlines() if re.match(r"\d|Percent", line))


def _stop(cluster):
    cluster.run("! pgrep -x maui || schedctl -k", check=False)
    wait_until(lambda: not cluster.processes("root", "sbin/maui", ["head"]), "Maui to stop")
