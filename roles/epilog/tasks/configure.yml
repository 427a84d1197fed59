---
# A host counts as ready by its own result, so a batch, a strategy or an ignored error cannot make it seem so.
- name: Stop unless the change is safe for every host  # noqa: run-once[task]
  jobwarden.hpc.epilog_hook: &change
    python: "{{ _epilog_head_python }}"
    scheduler: "{{ epilog_scheduler }}"
    state: "{{ epilog_state }}"
    chain: "{{ epilog_chain | default(omit) }}"
    ready: >-
      {{ ansible_play_batch | map('extract', hostvars) | map(attribute=_epilog_proof ~ '.names', default=[]) | flatten
         + epilog_ignore_hosts }}
  vars:
    _epilog_proof: "{{ '_epilog_written' if epilog_state == 'present' else '_epilog_reached' }}"
  environment: "{{ epilog_environment }}"
  delegate_to: "{{ epilog_scheduler_host }}"
  run_once: true
  check_mode: true
  diff: false
  changed_when: false
  when: _epilog_plan.instructions | length > 0

- name: Change the node's copy of slurm.conf
  jobwarden.hpc.epilog_hook:
    python: "{{ _epilog_python }}"
    follow: "{{ _epilog_plan }}"
  register: _epilog_followed

- name: Change the scheduler, and see that it shows the change  # noqa: run-once[task]
  jobwarden.hpc.epilog_hook: *change
  vars:
    _epilog_proof: _epilog_followed
  environment: "{{ epilog_environment }}"
  delegate_to: "{{ epilog_scheduler_host }}"
  run_once: true
  register: _epilog_hooked
  when: _epilog_plan.instructions | length > 0
