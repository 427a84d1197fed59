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
  loop:
    # 0755, because parents that are created on the way get the same mode. The files in it are 0600.
    - {path: "{{ _logs_host_dir }}", mode: "0755"}
    # Users can add files, which are private, and cannot remove another's.
    - {path: "{{ _logs_host_dir }}/users", mode: "1777"}
    - {path: "{{ _logs_settings_file | dirname }}", mode: "0755"}

- name: Start the audit log, whose rotation also expires users' files
  ansible.builtin.file:
    path: "{{ _logs_host_dir }}/audit.jsonl"
    state: touch
    access_time: preserve
    modification_time: preserve
    owner: root
    mode: "0600"

- name: Point jobwarden at them
  ansible.builtin.copy:
    content: "{{ _logs_settings | to_nice_json }}\n"
    dest: "{{ _logs_settings_file }}"
    owner: root
    mode: "0644"

- name: Look for logrotate
  ansible.builtin.stat:
    path: /etc/logrotate.conf
    get_checksum: false
    get_mime: false
    get_attributes: false
  register: _logs_logrotate

- name: Rotate them
  ansible.builtin.template:
    src: logrotate.j2
    dest: "{{ _logs_rotation_file }}"
    owner: root
    mode: "0644"
  when: _logs_logrotate.stat.exists

- name: Say that they will not be rotated
  ansible.builtin.debug:
    msg: "{{ inventory_hostname }} has no logrotate, so its logs will grow without limit. Install it and run again."
  when: not _logs_logrotate.stat.exists
