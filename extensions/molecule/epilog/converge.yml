---
- name: Apply the role
  hosts: compute
  gather_facts: false
  roles:
    - role: jobwarden.hpc.epilog
      epilog_configure: true
      epilog_scheduler_host: head
