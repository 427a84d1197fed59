---
- name: Make the script's directory
  ansible.builtin.file:
    path: "{{ _sweep_timer_script | dirname }}"
    state: directory
    owner: root
    mode: "0755"

- name: Write the script
  ansible.builtin.template:
    src: sweep.sh.j2
    dest: "{{ _sweep_timer_script }}"
    owner: root
    mode: "0700"
    validate: /bin/sh -n %s
