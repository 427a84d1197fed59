---
- name: See what the host has
  ansible.builtin.import_tasks: inspect.yml

- name: Write the sweep's script
  ansible.builtin.include_tasks: script.yml
  when: sweep_timer_state == 'present'

- name: Start or remove the systemd timer
  ansible.builtin.include_tasks:
    file: "{{ 'timer' if _sweep_timer_wanted == 'systemd' else 'no_timer' }}.yml"
  when: _sweep_timer_wanted == 'systemd' or 'units' in _sweep_timer_host.stdout_lines

- name: Write the cron entry
  ansible.builtin.template:
    src: cron.j2
    dest: "{{ _sweep_timer_cron_file }}"
    owner: root
    mode: "0644"
  when: _sweep_timer_wanted == 'cron'

- name: Remove what is not wanted
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: "{{ [_sweep_timer_cron_file] + ([_sweep_timer_script] if sweep_timer_state == 'absent' else []) }}"
  when: _sweep_timer_wanted != 'cron'
