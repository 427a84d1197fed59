---
# AWX deletes a template's survey and schedules with it, and keeps its past jobs.
- name: Remove the job templates
  awx.awx.job_template:
    name: "{{ item }}"
    organization: "{{ awx_organization }}"
    state: absent
  loop: "{{ _awx_templates | map(attribute='name') | list }}"
