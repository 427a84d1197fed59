---
- name: Compare the host with what it should have
  ansible.builtin.import_tasks: plan.yml

- name: Make the changes
  ansible.builtin.include_tasks: apply.yml
  when: _tools_plan.rc | default(1) != 0 or _tools_answer.changes | default(none) != []
