---
- name: Apply the role
  hosts: compute
  gather_facts: false
  environment:
    CONTROLLER_HOST: http://127.0.0.1:8013
    CONTROLLER_OAUTH_TOKEN: sesame
  roles:
    - role: jobwarden.hpc.awx
      awx_inventory: cluster
      awx_credentials: [cluster ssh]
      awx_scheduler_host: head
      awx_sweep_slices: 4
