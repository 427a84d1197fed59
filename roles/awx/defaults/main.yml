---
awx_state: "{{ state | default('present') }}"
awx_organization: Default
awx_project: jobwarden
awx_playbook_dir: playbooks
awx_credentials: []
awx_execution_environment: ""
awx_become: true
awx_prefix: jobwarden
awx_scheduler_host: "{{ scheduler_host | default(groups.head[0]) | default('') }}"
awx_variables: {}
awx_sweep_variables: {}
awx_sweep_minutes: 15
awx_sweep_slices: 1
