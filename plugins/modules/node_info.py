# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION = r"""
module: node_info
short_description: Show every user's process on one node, and whether the node is clean
version_added: 0.2.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - Lists each process under its live job, ended job, login or multiplexer, or as a stray, by the rules of a sweep.
  - It needs root on the node, and changes nothing. It fails only if the node or the scheduler does not answer.
extends_documentation_fragment:
  - jobwarden.hpc.attributes
  - jobwarden.hpc.delivery
  - jobwarden.hpc.delivery.query
  - jobwarden.hpc.fleet
  - jobwarden.hpc.scheduler
options:
  host:
    description: The node, by its name in the scheduler or in the inventory.
    type: str
    required: true
  sample:
    description: For how many seconds to measure CPU use.
    type: float
    default: 0.25
"""

EXAMPLES = r"""
- name: Find what is busy on node2 and is no live job's
  jobwarden.hpc.node_info:
    host: node2
    query: "processes[?under != 'job' && cpu_percent > `50`].[pid, user, command]"
  run_once: true
  register: found
"""

RETURN = r"""
verdict:
  description: V(clean), V(not clean), or V(unknown) if the node could not be checked.
  returned: unless nothing could be done
  type: str
state:
  description: V(up), or why the node takes no jobs, such as V(drained). Null if the scheduler does not say.
  returned: unless nothing could be done
  type: str
reason:
  description: The reason that was given for draining it, or null.
  returned: unless nothing could be done
  type: str
processes:
  description:
    - Each process's C(pid), C(user), C(command), C(state), C(cpu_percent), C(memory_bytes), C(gpus), C(age_seconds) and
      C(wait_channel), and its C(job) or C(launch).
    - C(under) is V(job), V(login), V(multiplexer), V(service), V(exempt), V(ending job), V(unclear), V(stray),
      V(ended job) or V(ended launch). C(orphan) says whether a sweep would end it, and C(why) gives the reason.
  returned: unless nothing could be done
  type: list
  elements: dict
jobs:
  description: The jobs that the scheduler lists on the node, each with its C(job), C(owner), C(name) and C(state).
  returned: unless nothing could be done
  type: list
  elements: dict
stuck_processes:
  description: Processes that no signal can end, and shepherds or step daemons that have outlived their job.
  returned: unless nothing could be done
  type: list
  elements: dict
"""
