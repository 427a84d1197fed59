---
- name: Stop while the scheduler runs the script  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: >-
      The scheduler still runs {{ _epilog_script }}, and removing it would take nodes out of service.
      Set epilog_configure, or do this and run again: {{ _epilog_plan.advice | join('; ') }}
  run_once: true
  when: _epilog_plan.advice | length > 0 and not epilog_configure | bool

- name: Unhook it
  ansible.builtin.include_tasks: configure.yml
  when: _epilog_plan.advice | length > 0

# A shepherd keeps the epilog that its job started with, and slurmd reads the node's own copy of slurm.conf.
- name: See whether the node could still run the script
  ansible.builtin.shell: |
    test -e {{ _epilog_script }} || exit 0
    for pid in $(pgrep sge_shepherd); do set -- "$@" "/proc/$pid/cwd/config"; done
    grep -lis '^[[:space:]]*epilog[[:space:]]*=.*{{ _epilog_script }}' \
      "$@" {{ _epilog_plan.conf | quote }} /run/slurm/conf/slurm.conf || true
  register: _epilog_callers
  check_mode: false
  changed_when: false

- name: Leave a script that only runs the site's own epilog
  when: _epilog_callers.stdout != ''
  block:
    - name: Take our part out of the script
      ansible.builtin.import_tasks: script.yml

    - name: Say why it stays
      ansible.builtin.debug:
        msg: >-
          {{ _epilog_script }} now ends nothing, but stays because of {{ _epilog_callers.stdout_lines | join(', ') }}.
          Run again when the jobs that started with it have ended, and no slurm.conf names it.

- name: Remove the script
  ansible.builtin.file:
    path: "{{ _epilog_script }}"
    state: absent
  when: _epilog_callers.stdout == ''

- name: Forget Slurm's own epilog  # noqa: run-once[task]
  ansible.builtin.file:
    path: "{{ _epilog_record }}"
    state: absent
  delegate_to: "{{ epilog_scheduler_host }}"
  run_once: true
  when: _epilog_plan.scheduler == 'slurm'
