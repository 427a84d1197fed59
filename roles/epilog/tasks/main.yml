---
- name: Ask the scheduler what it runs
  ansible.builtin.import_tasks: ask.yml

- name: Install or remove the epilog
  ansible.builtin.include_tasks: "{{ epilog_state }}.yml"
  when: _epilog_plan.scheduler != ''

- name: Say that there is no epilog for this scheduler  # noqa: run-once[task]
  ansible.builtin.debug:
    msg: >-
      The epilog is for Slurm and Grid Engine, and neither is chosen or on the PATH of {{ epilog_scheduler_host }}.
      Nothing was done.
  run_once: true
  when: _epilog_plan.scheduler == ''
