---
awx_state: "{{ lookup('jobwarden.hpc.role_state') }}"
awx_organization: Default
awx_project: jobwarden
awx_playbook_dir: playbooks
awx_credentials: []
awx_execution_environment: ""
awx_become: true
awx_prefix: jobwarden
awx_scheduler_host: "{{ scheduler_host | default(groups[jobwarden_head_group | default('head')][0]) | default('') }}"
awx_variables: {}
awx_sweep_variables: {}
awx_sweep_minutes: 15
awx_sweep_slices: 1
awx_self_service: false
awx_approval: false
awx_approval_minutes: 60
awx_notification: {}
