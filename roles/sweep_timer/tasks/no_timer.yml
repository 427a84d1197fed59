---
- name: Stop the timer
  ansible.builtin.systemd_service:
    name: jobwarden-sweep.timer
    enabled: false
    state: stopped
  when: "'systemd' in _sweep_timer_host.stdout_lines"

- name: Remove the units
  ansible.builtin.file:
    path: "{{ _sweep_timer_unit_dir }}/{{ item }}"
    state: absent
  loop: "{{ _sweep_timer_units }}"

- name: Have systemd forget them
  ansible.builtin.systemd_service:
    daemon_reload: true
  when: "'systemd' in _sweep_timer_host.stdout_lines"
