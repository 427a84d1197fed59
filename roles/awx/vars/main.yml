---
_awx_nodes: "{{ groups.compute | default([]) }}"
_awx_asked: "{{ jobwarden_enforce | default(false) | bool }}"
# hostvars lacks a play's variables. One that this host has only from the play is meant for every host.
_awx_by_play: "{{ _awx_asked and hostvars[inventory_hostname].jobwarden_enforce is undefined }}"
_awx_enforced_nodes: >-
  {{ _awx_nodes | zip(_awx_nodes | map('extract', hostvars) | map(attribute='jobwarden_enforce', default=_awx_by_play)
                                 | map('bool'))
                | selectattr(1) | map('first') | list }}
_awx_enforced_everywhere: "{{ _awx_asked and _awx_enforced_nodes == _awx_nodes }}"

_awx_variables: "{{ awx_variables | combine({'scheduler_host': awx_scheduler_host} if awx_scheduler_host else {}) }}"
_awx_sweep: "{{ awx_prefix }}: sweep"
_awx_rrule: DTSTART:20240101T000000Z RRULE:FREQ=MINUTELY;INTERVAL={{ awx_sweep_minutes }}

# Answers are text: as a number, 1234_5 or 7.10 would name another job. AWX takes "" as an answer unless there is a min.
_awx_job:
  variable: job
  question_name: Job
  question_description: Ids in the scheduler's own syntax, with spaces between them.
  type: text
  max: 1024
_awx_owner:
  variable: owner
  question_name: Owner
  question_description: A user name. No job of anyone else's is touched.
  type: text
  max: 256
_awx_required: {required: true, min: 1}
_awx_optional: {required: false, min: 0}

_awx_templates:
  - name: "{{ awx_prefix }}: clean up a job"
    description: Delete a job and end every process that it left.
    playbook: cleanup_job
    survey: "{{ [_awx_job | combine(_awx_required), _awx_owner | combine(_awx_optional)] }}"
  # A template of its own, so that a forgotten id never means every job, and so that it can be granted to fewer people.
  - name: "{{ awx_prefix }}: clean up all of a user's jobs"
    description: Delete every job of one user and end every process that they left.
    playbook: cleanup_job
    survey: "{{ [_awx_owner | combine(_awx_required)] }}"
  - name: "{{ awx_prefix }}: list ranks"
    description: List the MPI ranks of a job, or of all jobs.
    playbook: list_ranks
    survey: "{{ [_awx_job | combine(_awx_optional)] }}"
  - name: "{{ _awx_sweep }}"
    description: Find what finished jobs left on the nodes. A check only reports.
    playbook: sweep_orphans
    job_type: "{{ 'run' if _awx_enforced_everywhere else 'check' }}"
    variables: "{{ awx_sweep_variables }}"
    sweep: true
