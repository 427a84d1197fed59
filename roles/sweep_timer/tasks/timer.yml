---
- name: Write the units
  ansible.builtin.template:
    src: "{{ item }}.j2"
    dest: "{{ _sweep_timer_unit_dir }}/{{ item }}"
    owner: root
    mode: "0644"
  loop: "{{ _sweep_timer_units }}"
  register: _sweep_timer_written

- name: Start the timer
  ansible.builtin.systemd_service:
    name: jobwarden-sweep.timer
    enabled: true
    state: "{{ 'restarted' if _sweep_timer_written is changed else 'started' }}"
    daemon_reload: "{{ _sweep_timer_written is changed }}"
  when: not (ansible_check_mode and _sweep_timer_written is changed)
