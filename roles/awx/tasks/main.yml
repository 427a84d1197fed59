---
- name: Declare the templates and the schedules
  ansible.builtin.include_tasks: "{{ awx_state }}.yml"
