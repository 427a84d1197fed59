---
- name: Apply the role
  hosts: compute
  gather_facts: false
  roles:
    - role: jobwarden.hpc.sweep_timer
      sweep_timer_minutes: 120
