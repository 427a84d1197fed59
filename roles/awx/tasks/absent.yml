---
- name: Remove the workflow
  awx.awx.workflow_job_template:
    name: "{{ _awx_workflow }}"
    organization: "{{ awx_organization }}"
    state: absent

# AWX deletes a template's survey and schedules with it, and keeps its past jobs.
- name: Remove the job templates
  awx.awx.job_template:
    name: "{{ item }}"
    organization: "{{ awx_organization }}"
    state: absent
  loop: "{{ _awx_templates | map(attribute='name') | list }}"

- name: Remove the notification
  awx.awx.notification_template:
    name: "{{ _awx_notification }}"
    organization: "{{ awx_organization }}"
    state: absent
