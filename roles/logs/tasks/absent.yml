---
- name: Remove the settings and the rotation
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop:
    - "{{ _logs_settings_file.path }}"
    - "{{ _logs_rotation_file.path }}"

- name: Look for users' entries
  ansible.builtin.stat:
    path: "{{ _logs_host_dir }}/users"
  register: _logs_users

- name: Keep them, but take no more
  ansible.builtin.file:
    path: "{{ _logs_host_dir }}/users"
    mode: "0755"
  when: _logs_users.stat.exists
