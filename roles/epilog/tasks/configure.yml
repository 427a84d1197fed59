---
- name: Ask again, now that hosts may have failed
  ansible.builtin.import_tasks: ask.yml

- name: Stop unless the change is safe for every host  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: >-
      The scheduler was not changed.
      {{ _epilog_plan.obstacles | join(' ') or
         'Its hosts ' ~ _epilog_plan.left_out | join(', ') ~ ' failed or are not in this play.'
         ~ ' Include them, or name those that are out of service in epilog_ignore_hosts.' }}
  run_once: true
  when: _epilog_plan.left_out | length > 0 or _epilog_plan.obstacles | length > 0

- name: Change slurm.conf
  ansible.builtin.include_tasks: slurm_conf.yml
  when: _epilog_plan.scheduler == 'slurm'

- name: Tell the scheduler  # noqa: run-once[task]
  ansible.builtin.command:
    argv: "{{ item }}"
    expand_argument_vars: false
  environment: "{{ epilog_environment }}"
  loop: "{{ _epilog_plan.commands }}"
  delegate_to: "{{ epilog_scheduler_host }}"
  run_once: true
  changed_when: true
  when: not ansible_check_mode

- name: Show what the scheduler would be told  # noqa: run-once[task]
  ansible.builtin.debug:
    msg: "{{ _epilog_plan.advice }}"
  run_once: true
  changed_when: true
  when: ansible_check_mode

- name: Ask whether it listened
  ansible.builtin.import_tasks: ask.yml

- name: Stop if it did not  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: "The scheduler does not show the change. Is its epilog set in an included file? {{ _epilog_plan.advice | join('; ') }}"
  run_once: true
  when: _epilog_plan.advice | length > 0 and not ansible_check_mode
