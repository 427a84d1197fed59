---
- name: Stop if the script could not do its work
  ansible.builtin.fail:
    msg: >-
      {{ 'epilog_grace cannot be negative, and epilog_time_limit must be longer.' if installed
         else epilog_command ~ ' is not installed. Apply the role jobwarden.hpc.tools first.' }}
  vars:
    installed: "{{ 'jobwarden is installed' in _epilog_in_place.stdout }}"
  when: >-
    not (installed or ansible_check_mode)
    or not 0 <= epilog_grace | float < epilog_time_limit | int

- name: Make the script's directory
  ansible.builtin.file:
    path: "{{ _epilog_script | dirname }}"
    state: directory
    owner: root
    mode: "0755"

- name: Write the script
  ansible.builtin.import_tasks: script.yml
