# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION = r"""
module: rank_info
short_description: List the MPI ranks that are running
version_added: 0.1.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - Lists each launch and its ranks, whether or not a scheduler tracks them, and points at those in trouble.
  - Unless O(stacks) is set it reads only C(/proc). It never connects to a job.
  - Without root it sees only the caller's ranks.
extends_documentation_fragment:
  - jobwarden.hpc.attributes
  - jobwarden.hpc.delivery
  - jobwarden.hpc.delivery.query
  - jobwarden.hpc.fleet
  - jobwarden.hpc.playbook
  - jobwarden.hpc.playbook.recap
  - jobwarden.hpc.scheduler
options:
  job:
    description: Only the ranks of this job, or of a list of jobs. Quote each id.
    type: raw
  namespace:
    description: Only those of this launch.
    type: str
  launcher:
    description: Only those that this launcher started, given as V(PID) or V(HOST:PID).
    type: str
  hosts:
    description:
      - Where to look when no job says. The head is looked at too, since launchers run there.
      - By default the compute group, or else the whole inventory, or with no inventory all of the scheduler's hosts.
    type: list
    elements: str
  daemons:
    description: Also list launchers and MPI daemons.
    type: bool
    default: false
  nodes:
    description: Also list each node's state, slots and slots in use.
    type: bool
    default: false
  stacks:
    description:
      - Group the ranks by call stack, with C(eu-stack) or C(gdb) where a node has one, and else by wait channel.
      - It pauses each rank for a moment, so it needs O(job), O(namespace) or O(launcher).
    type: bool
    default: false
    version_added: 0.2.0
  sample:
    description: For how many seconds to measure CPU use. With V(0), idle ranks are not found.
    type: float
    default: 0.25
"""

EXAMPLES = r"""
- name: Find the ranks of job 1234 that are in trouble
  jobwarden.hpc.rank_info:
    job: "1234"
    query: "ranks[?trouble].[rank, host, trouble]"
  run_once: true
  register: found
"""

RETURN = r"""
ranks:
  description:
    - Each rank's C(job), C(namespace), C(rank), C(local_rank), C(host), C(pid), C(state), C(program), C(cpu_percent)
      and C(memory_bytes), and the C(scheduler) of its job.
    - Its C(trouble) is V(stopped), V(zombie), V(blocked), V(idle) or null.
  returned: unless nothing could be done
  type: list
  elements: dict
namespaces:
  description:
    - Each launch, with its C(scheduler), C(mpi), C(launcher), C(size), C(hosts) and C(missing) ranks.
    - With O(stacks) it has C(stacks), the largest group first. Each has its C(ranks), C(hosts), C(processes),
      C(frames) from the innermost out, the C(tools) that were used, and the C(problem) if no debugger was.
  returned: unless nothing could be done
  type: list
  elements: dict
jobs:
  description: The listed jobs that were selected or have ranks.
  returned: unless nothing could be done
  type: list
  elements: dict
daemons:
  description: With O(daemons), launchers and MPI daemons, in the form of ranks.
  returned: unless nothing could be done
  type: list
  elements: dict
nodes:
  description: With O(nodes), each node's C(state), C(slots), C(in_use) and C(ranks).
  returned: unless nothing could be done
  type: list
  elements: dict
"""
