---
_awx_nodes: "{{ groups[jobwarden_compute_group | default('compute')] | default([]) }}"
_awx_asked: "{{ jobwarden_enforce | default(false) | bool }}"
# hostvars lacks a play's variables. One that this host has only from the play is meant for every host.
_awx_by_play: "{{ _awx_asked and hostvars[inventory_hostname].jobwarden_enforce is undefined }}"
_awx_enforced_nodes: >-
  {{ _awx_nodes | zip(_awx_nodes | map('extract', hostvars) | map(attribute='jobwarden_enforce', default=_awx_by_play)
                                 | map('bool'))
                | selectattr(1) | map('first') | list }}
_awx_enforced_everywhere: "{{ _awx_asked and _awx_enforced_nodes == _awx_nodes }}"
_awx_enforced_anywhere: "{{ _awx_enforced_everywhere or _awx_enforced_nodes | length > 0 }}"
# A host outside the compute group may be a node under another name, so the limit shuts out those that say false.
_awx_others: "{{ groups.all | reject('in', _awx_nodes) | list }}"
# AWX's inventory may lack these variables, and -e jobwarden_enforce=true must not override them.
_awx_spared: >-
  {{ query('jobwarden.hpc.protections', *groups.all, by_machine=true) | selectattr('protections.enforce', 'defined')
     | map(attribute='hosts') | flatten | select('in', _awx_others + _awx_enforced_nodes) | list }}
# A slice lacks most entries, and so cannot tell which machine such a name stands for.
_awx_spared_addresses: >-
  {{ _awx_spared | map('extract', hostvars, 'ansible_host') | select('defined') | list
     if _awx_enforced_everywhere and awx_sweep_slices | int > 1 else [] }}
# To AWX an empty limit means every host.
_awx_limit: >-
  {{ (([] if _awx_enforced_everywhere else _awx_enforced_nodes)
      + (_awx_spared + _awx_spared_addresses) | unique | map('regex_replace', '^', '!') | list) | join(',') }}

_awx_variables: "{{ awx_variables | combine({'scheduler_host': awx_scheduler_host} if awx_scheduler_host else {}) }}"
_awx_sweep: "{{ awx_prefix }}: sweep"
_awx_enforcing_sweep: "{{ awx_prefix }}: sweep and end orphans"
_awx_cleanup: "{{ awx_prefix }}: clean up a job"
_awx_cleanup_check: "{{ awx_prefix }}: check a cleanup"
_awx_workflow: "{{ awx_prefix }}: clean up a job, with approval"
_awx_notification: "{{ awx_prefix }}: needs attention"
_awx_notified: "{{ [_awx_notification] + awx_notification.beside | default([]) }}"
_awx_can_notify: "{{ awx_notification | length > 0 and _awx_notifier.id is defined }}"  # in check mode, a new one has no id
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
_awx_cleanup_survey: "{{ [_awx_job | combine(_awx_required), _awx_owner | combine(_awx_optional)] }}"

# What keeps a template from ending processes is built into it, and is never a prompt: once a prompt is switched off,
# AWX silently drops what schedules and workflow steps say for it, and launches with the template's own value.
_awx_templates:
  - name: "{{ _awx_cleanup }}"
    description: Delete a job and end every process that it left.
    playbook: cleanup_job
    survey: "{{ _awx_cleanup_survey }}"
    wanted: true
  # A template of its own, so that a forgotten id never means every job, and so that it can be granted to fewer people.
  - name: "{{ awx_prefix }}: clean up all of a user's jobs"
    description: Delete every job of one user and end every process that they left.
    playbook: cleanup_job
    variables: {all_jobs: true}
    survey: "{{ [_awx_owner | combine(_awx_required)] }}"
    wanted: true
  - name: "{{ awx_prefix }}: clean up my job"
    description: Delete a job of your own and end every process that it left.
    playbook: cleanup_own_job
    survey: "{{ [_awx_job | combine(_awx_required)] }}"
    wanted: "{{ awx_self_service | bool }}"
  - name: "{{ _awx_cleanup_check }}"
    description: Show what a cleanup would delete and end. It changes nothing.
    playbook: cleanup_job
    report_only: true
    survey: "{{ _awx_cleanup_survey }}"
    wanted: "{{ awx_approval | bool }}"
  - name: "{{ awx_prefix }}: list ranks"
    description: List the MPI ranks of a job, or of all jobs.
    playbook: list_ranks
    survey: "{{ [_awx_job | combine(_awx_optional)] }}"
    wanted: true
  - name: "{{ _awx_sweep }}"
    description: Report what finished jobs left on the nodes. It ends nothing.
    playbook: sweep_orphans
    report_only: true
    # AWX notifies of every success or of none, so orphans can be told only as a failure.
    variables: "{{ ({'fail_on_orphans': true} if awx_notification else {}) | combine(awx_sweep_variables) }}"
    sweep: true
    slices: "{{ awx_sweep_slices }}"
    wanted: true
  - name: "{{ _awx_enforcing_sweep }}"
    description: End what finished jobs left on the hosts within this template's limit.
    playbook: sweep_orphans
    variables: "{{ awx_sweep_variables }}"
    sweep: true
    limit: "{{ _awx_limit }}"
    slices: "{{ awx_sweep_slices if _awx_enforced_everywhere else 1 }}"
    wanted: "{{ _awx_enforced_anywhere }}"
_awx_wanted_templates: "{{ _awx_templates | selectattr('wanted') | list }}"

# AWX starts every step that has no parent. So `run` gets its template last, and a half-made workflow ends nothing.
_awx_steps:
  - {identifier: run, next: []}
  - identifier: approve
    approval:
      name: "{{ awx_prefix }}: approve the cleanup"
      description: The output of this workflow's first step lists what will be deleted and ended.
  - {identifier: approve, next: [run]}
  - {identifier: check, template: "{{ _awx_cleanup_check }}", next: [approve]}
  - {identifier: run, template: "{{ _awx_cleanup }}"}
