"""The rulebook, under the real ansible-rulebook."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.integration.cleaning import LEAK, job_variables, named, plant, ranks
from tests.integration.watching import RERUNNABLE, requeue, undone_by
from tests.lab import rulebook
from tests.lab.cluster import wait_until

LAB = {"nodes": 2}


def leaking(name):
    """Start a process that carries the job's variables and is no child of it, so that no scheduler ends it."""
    variables = "$(env | grep -E '^(SLURM_JOB_?ID|SLURM_RESTART_COUNT|JOB_ID|SGE_JOB_SPOOL_DIR)=' | xargs)"
    return f"""ssh -n $HOSTNAME "env {variables} setsid -f bash -c 'exec -a {name} sleep 600' &>/dev/null" """


def end_script(cluster, run):
    """Grid Engine may take minutes to end the earlier run of a requeued job, and until then its shepherd shields it."""
    cluster.signal({process for process in run & cluster.processes() if process.command == "sleep 601"}, 9)


def test_leftovers_are_ended_unasked_and_a_requeued_job_and_strangers_are_not(cluster, scheduler):
    template = ["-N" if scheduler == "gridengine" else "-J", "{{undefined_name}}"]

    def both_of_a_run(earlier=frozenset()):
        found = cluster.processes(matching="^(helper|sleep 601)") - earlier
        return found if len(found) == 2 else None

    with rulebook.running(cluster, scheduler) as output:
        again = cluster.submit(
            scheduler, f"{leaking('helper')}; echo ready; exec sleep 601", *RERUNNABLE[scheduler], *template
        )
        deleted = cluster.start_mpi(scheduler, LEAK, nodes=2)
        cluster.wait_for_output(scheduler, again)
        first_run = wait_until(both_of_a_run, "the first run")
        stranger = plant(cluster, "stranger", user="bob", env=job_variables(scheduler, deleted))
        rulebook.wait_until_seen(cluster, scheduler, again, deleted)
        time.sleep(2)  # the scheduler's times are in whole seconds

        requeue(cluster, scheduler, again)
        cluster.delete(scheduler, deleted)
        # Not alice's: her live job on the same host could have made this ssh too.
        brief = cluster.submit(scheduler, f"{leaking('brief')}; echo ready", user="carol")
        cluster.wait_for_output(scheduler, brief, user="carol")
        cluster.wait_for_output(scheduler, again, times=2)
        second_run = wait_until(lambda: both_of_a_run(first_run), "the second run")
        end_script(cluster, first_run)

        wait_until(lambda: not ranks(cluster) and not cluster.processes("carol", "^brief"), "the leaks to end", 120)
        wait_until(lambda: not first_run & cluster.processes(), "the first run's helper to end", 120)
        wait_until(lambda: output().count("PLAY RECAP") == output().count("PLAY [") > 0, "the playbooks to finish")
        assert second_run <= cluster.processes()
        assert stranger in cluster.processes("bob")
        assert cluster.queue(scheduler)[again] in ("R", "Rr", "Rt")


def test_cleanup_fails_while_the_new_run_is_starting_so_that_the_rule_tries_again(cluster):
    cluster.write("/srv/bin/prolog", "#!/bin/sh\nwhile [ -e /tmp/slow ]; do /bin/sleep 0.1; done\n")
    with cluster.slurm_setting("Prolog=/srv/bin/prolog"):
        job = cluster.submit("slurm", f"{leaking('helper')}; echo ready; exec sleep 601")
        cluster.wait_for_output("slurm", job)
        (helper,) = named(cluster, "helper")
        time.sleep(2)  # the scheduler's times are in whole seconds
        given = {"ended": [{"jobs": [job], "owner": "alice", "hosts": [helper.host]}], "scheduler": "slurm"}
        (other,) = set(cluster.nodes) - {helper.host}  # a node runs a job's prolog only once
        node = f"scontrol update nodename={helper.host} state="
        with cluster.temporary("/tmp/slow", "", host=other), undone_by(cluster, f"{node}resume"):
            cluster.run(f"{node}drain reason=test")
            requeue(cluster, "slurm", job)
            wait_until(lambda: cluster.queue("slurm")[job] != "PD", "the new run")
            done = cluster.playbook("end_leftovers", check=False, **given)
        assert (done.returncode, "when its new run began" in done.stdout) == (2, True)
        cluster.wait_for_output("slurm", job, times=2)
        # The new run's host is read, though the limit leaves it out.
        cluster.playbook("end_leftovers", "-i", "node1,node2", "--limit", helper.host, **given)
    assert helper not in cluster.processes()
    assert len(cluster.processes(matching="^(helper|sleep 601)")) == 2


def test_cleanup_waits_for_an_earlier_run_that_is_slow_to_end_and_looks_at_the_new_runs_host(cluster):
    job = cluster.submit("gridengine", f"{leaking('helper')}; echo ready; exec sleep 601", *RERUNNABLE["gridengine"])
    cluster.wait_for_output("gridengine", job)
    (helper,) = named(cluster, "helper")
    time.sleep(2)  # the scheduler's times are in whole seconds
    first_run = cluster.processes()
    ended = [{"jobs": [job], "owner": "alice", "hosts": [helper.host]}]
    with ThreadPoolExecutor() as pool, cluster.frozen(helper.host, "sge_shepherd"):
        requeue(cluster, "gridengine", job)
        cluster.wait_for_output("gridengine", job, times=2)
        cleanup = pool.submit(cluster.playbook, "end_leftovers", ended=ended, scheduler="gridengine")
        time.sleep(6)
        assert not cleanup.done()
        end_script(cluster, first_run)
    cleanup.result()
    assert helper not in cluster.processes()
    assert len(cluster.processes(matching="^(helper|sleep 601)")) == 2
