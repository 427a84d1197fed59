---
- name: Check the time limits  # noqa: run-once[task]
  ansible.builtin.assert:
    that: 0 <= epilog_grace | float < epilog_time_limit | int
    fail_msg: epilog_grace cannot be negative, and epilog_time_limit must be longer.
    quiet: true
  run_once: true

- name: Write the script that the scheduler runs
  jobwarden.hpc.host_files:
    python: "{{ _epilog_python }}"
    command: "{{ epilog_command }}"
    files: "{{ _epilog_files }}"
  register: _epilog_written

- name: Hook it in, or bring the slurm.conf of nodes that missed the change into line
  ansible.builtin.include_tasks: configure.yml
  when: epilog_configure | bool
