---
- name: Look for the shared directory
  ansible.builtin.stat:
    path: "{{ logs_dir }}"
    follow: true
  register: _logs_share
  when: logs_shared | bool

- name: Stop if the shared file system is not there
  ansible.builtin.fail:
    msg: "{{ logs_dir }} is not a directory on {{ inventory_hostname }}. Mount the shared file system and create it."
  when: logs_shared | bool and not _logs_share.stat.isdir | default(false)

- name: Make the directories
  ansible.builtin.file:
    path: "{{ item.path }}"
    state: directory
    owner: root
    mode: "{{ item.mode }}"
  loop: "{{ _logs_directories }}"

- name: Start the audit log, whose rotation also expires users' files
  ansible.builtin.file:
    path: "{{ _logs_audit_file.path }}"
    state: touch
    access_time: preserve
    modification_time: preserve
    owner: root
    mode: "{{ _logs_audit_file.mode }}"

- name: Point jobwarden at them
  ansible.builtin.copy:
    content: "{{ _logs_settings | to_nice_json }}\n"
    dest: "{{ _logs_settings_file.path }}"
    owner: root
    mode: "{{ _logs_settings_file.mode }}"

- name: Rotate them
  ansible.builtin.template:
    src: logrotate.j2
    dest: "{{ _logs_rotation_file.path }}"
    owner: root
    mode: "{{ _logs_rotation_file.mode }}"
  when: _logs_can_rotate

- name: Say that they will not be rotated
  ansible.builtin.debug:
    msg: "{{ inventory_hostname }} has no logrotate, so its logs will grow without limit. Install it and run again."
  when: not _logs_can_rotate
