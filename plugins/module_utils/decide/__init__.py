# SPDX-License-Identifier: GPL-3.0-or-later
"""May this process be ended? Pure functions that import nothing else of ours, and are sent to nodes.

`plan.decide(observation, rules)` is the only place where that is decided. A worked example, for Slurm job 7 of alice's:

    node1   pid 80  slurmstepd: [7.batch]
            pid 88    ssh node2 worker         has a socket from 10.0.0.1:40000 to 10.0.0.2:22
            pid 90    tmux
    node2   pid 153 worker                     has SSH_CONNECTION="10.0.0.1 40000 10.0.0.2 22"
            pid 160 backup                     alice's too, and detached

1. The Observation holds a snapshot of each host (snapshot.py). The Rules name job 7 as the target (rules.py).
2. Tracing gives each process its evidence (tracing.py). Pids 88 and 90 are under the job's step daemon. Pid 88 has
   opened a link, its connection, and pid 153 was started through that link. So the evidence about pid 153 is

       pid 153 on node2 <- ssh from pid 88 on node1 <- step daemon of job 7

3. Each process with evidence for a target goes past the guards, in order (guards.py). The guard `multiplexer` objects
   to pid 90.
4. The verdicts (verdicts.py): pids 88 and 153 are members, pid 90 is spared, and pid 160 is a stray.

The result is a Plan. A dry run reports the Plan. A real run sends each host its part, and the host calls `decide` again
on a fresh snapshot before it signals. A host may spare more than the Plan did, but it never ends anything
that the Plan left alive.
"""
