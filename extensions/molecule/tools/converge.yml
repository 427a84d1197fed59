---
- name: Apply the role
  hosts: compute
  gather_facts: false
  roles:
    - role: jobwarden.hpc.tools
      tools_commands: [cdel]
      tools_settings: {exempt_commands: [backup*]}
      tools_profiles: {small: {max_nodes: 2}}
