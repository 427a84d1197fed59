---
- name: Install the command that the role under test calls
  hosts: compute
  gather_facts: false
  roles:
    - jobwarden.hpc.tools
