---
- name: See what the host has
  ansible.builtin.import_tasks: inspect.yml

- name: Read once what the inventory says of every host
  ansible.builtin.set_fact:
    _sweep_timer_plan:
      version: 1
      minutes: "{{ sweep_timer_minutes }}"
      everywhere: "{{ _sweep_timer_asked and _sweep_timer_enforced | length == _sweep_timer_nodes | length }}"
      enforced: "{{ _sweep_timer_enforced_entries }}"
      protected: "{{ query('jobwarden.hpc.protections', *groups.all) if sweep_timer_state == 'present' else [] }}"

- name: Write the script, and the units or the cron entry
  jobwarden.hpc.host_files:
    python: "{{ tools_python | default('auto') }}"
    command: "{{ sweep_timer_command if sweep_timer_state == 'present' else omit }}"
    files: "{{ [] if sweep_timer_state == 'absent' else _sweep_timer_files.common + _sweep_timer_files[_sweep_timer_wanted] }}"
  register: _sweep_timer_written

- name: Stop the units that are not wanted
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    enabled: false
    state: stopped
  vars: &python
    ansible_python_interpreter: "{{ _sweep_timer_written.python }}"
  loop: "{{ _sweep_timer_triggers | select('in', _sweep_timer_host.stdout_lines) | list }}"
  register: _sweep_timer_stopped
  when: _sweep_timer_wanted != 'systemd' and 'systemd' in _sweep_timer_host.stdout_lines

- name: Remove what is not wanted
  jobwarden.hpc.host_files:
    python: "{{ tools_python | default('auto') }}"
    files: "{{ _sweep_timer_unwanted | map('combine', {'state': 'absent'}) | list }}"
  register: _sweep_timer_removed

- name: Have systemd forget the units
  ansible.builtin.systemd_service:
    daemon_reload: true
  vars: *python
  when: _sweep_timer_stopped is not skipped and not _sweep_timer_removed.dry_run

- name: Start the units
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    enabled: true
    state: "{{ 'restarted' if _sweep_timer_has_new_units else 'started' }}"
    daemon_reload: "{{ _sweep_timer_has_new_units }}"
  vars: *python
  loop: "{{ _sweep_timer_triggers }}"
  register: _sweep_timer_started
  when: _sweep_timer_wanted == 'systemd' and not (_sweep_timer_written.dry_run and _sweep_timer_written is changed)
