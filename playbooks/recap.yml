---
# The end of the playbooks whose one task spans hosts: a line for each host where something happened, then the answer.
- name: Report
  hosts: "{{ query('jobwarden.hpc.recap_hosts') }}"
  gather_facts: false
  strategy: linear
  max_fail_percentage: 0  # a playbook that imports ours must stop if the work failed
  tasks:
    - name: What happened on each host
      jobwarden.hpc.recap:
        entry: "{{ jobwarden_entry }}"
      ignore_unreachable: "{{ jobwarden_entry.tolerated }}"
