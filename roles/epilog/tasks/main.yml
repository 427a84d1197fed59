---
- name: Ask the scheduler what it runs  # noqa: run-once[task]
  jobwarden.hpc.epilog_hook:
    python: "{{ _epilog_head_python }}"
    scheduler: "{{ epilog_scheduler }}"
    state: "{{ epilog_state }}"
    chain: "{{ epilog_chain | default(omit) }}"
  environment: "{{ epilog_environment }}"
  delegate_to: "{{ epilog_scheduler_host }}"
  run_once: true
  register: _epilog_asked

- name: Install or remove the epilog
  ansible.builtin.include_tasks: "{{ epilog_state }}.yml"
  when: _epilog_asked.plan.scheduler | default('') != ''

- name: Say what is left to do  # noqa: run-once[task]
  ansible.builtin.debug:
    msg: "{{ _epilog_asked.advice }}"
  run_once: true
  when: _epilog_asked.advice | length > 0 and not (epilog_configure | bool and _epilog_plan.scheduler != '')
