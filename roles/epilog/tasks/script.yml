---
- name: Write the script that the scheduler runs
  ansible.builtin.template:
    src: epilog.sh.j2
    dest: "{{ _epilog_script }}"
    owner: root
    mode: "0755"
    validate: /bin/sh -n %s
