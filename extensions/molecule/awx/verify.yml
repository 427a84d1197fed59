---
- name: Verify the role, and its removal
  hosts: compute
  gather_facts: false
  environment:
    CONTROLLER_HOST: http://127.0.0.1:8013
    CONTROLLER_OAUTH_TOKEN: sesame
  module_defaults:
    ansible.builtin.uri:
      headers:
        Authorization: Bearer sesame
  tasks:
    - name: See that the sweep is sliced and only reports
      ansible.builtin.uri:
        url: http://127.0.0.1:8013/api/v2/job_templates/?job_slice_count=4&job_type=check
      register: found
      failed_when: found.json.count != 1

    - name: Remove the role
      ansible.builtin.include_role:
        name: jobwarden.hpc.awx
      vars:
        awx_inventory: cluster
        awx_state: absent

    - name: See that no template is left
      ansible.builtin.uri:
        url: http://127.0.0.1:8013/api/v2/job_templates/
      register: found
      failed_when: found.json.count != 0
