---
- name: Apply the role
  hosts: compute
  gather_facts: false
  roles:
    - role: jobwarden.hpc.logs
      logs_keep_months: 3
