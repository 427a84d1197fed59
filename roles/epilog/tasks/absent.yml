---
- name: Stop while the scheduler runs the script  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: >-
      {{ 'epilog_state is not the same on all hosts, and the scheduler has one epilog for them all.'
         if _epilog_plan.present else
         'The scheduler still runs ' ~ _epilog_script ~ ', and removing it would take nodes out of service.'
         ~ ' Set epilog_configure, or do this and run again: ' ~ _epilog_plan.instructions | join('; ') }}
  run_once: true
  when: _epilog_plan.present or (_epilog_plan.instructions | length > 0 and not epilog_configure | bool)

- name: Unhook it
  when: _epilog_plan.instructions | length > 0
  block:
    - name: See that the node answers
      jobwarden.hpc.host_files:
        python: "{{ _epilog_python }}"
      register: _epilog_reached

    - name: Change the scheduler
      ansible.builtin.include_tasks: configure.yml

# A shepherd keeps the epilog that its job started with, and slurmd reads the node's own copy of slurm.conf.
- name: See whether the node could still run the script
  ansible.builtin.raw: >-  # one line, which a csh can pass on
    test -e {{ _epilog_script }} || exit 0;
    for pid in $(pgrep sge_shepherd); do set -- "$@" "/proc/$pid/cwd/config"; done;
    grep -lis '^[^#]*epilog[[:space:]]*=.*{{ _epilog_script }}'
    "$@" {{ _epilog_plan.conf | quote }} /run/slurm/conf/slurm.conf | sed 's/^/named in /'
  args:
    executable: /bin/sh
  register: _epilog_callers
  check_mode: false
  changed_when: false

- name: Remove the script, or leave one that only runs the site's own epilog
  jobwarden.hpc.host_files:
    python: "{{ _epilog_python }}"
    files: "{{ _epilog_files if _epilog_stays else [{'path': _epilog_script, 'state': 'absent'}] }}"
  vars:
    _epilog_stays: "{{ 'named in' in _epilog_callers.stdout }}"
  register: _epilog_removed

- name: Say why it stays
  ansible.builtin.debug:
    msg: >-
      {{ _epilog_script }} now ends nothing, but stays, because a running job or a slurm.conf still names it.
      Run again when the jobs that started with it have ended, and no slurm.conf names it.
  register: _epilog_told
  when: "'named in' in _epilog_callers.stdout and not _epilog_removed.dry_run"
