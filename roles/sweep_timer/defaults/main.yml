---
sweep_timer_state: "{{ lookup('jobwarden.hpc.role_state') }}"
sweep_timer_minutes: 15
sweep_timer_options: []
sweep_timer_prometheus: ""
sweep_timer_kind: auto
sweep_timer_group: "{{ jobwarden_compute_group | default('compute') }}"
sweep_timer_command: "{{ tools_prefix | default('/usr/local') }}/bin/jobwarden"
sweep_timer_environment: "{{ jobwarden_scheduler_environment | default(scheduler_environment) | default({}) }}"
