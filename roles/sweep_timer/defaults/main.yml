---
sweep_timer_state: "{{ state | default('present') }}"
sweep_timer_minutes: 15
sweep_timer_options: []
sweep_timer_prometheus: ""
sweep_timer_kind: auto
sweep_timer_group: compute
sweep_timer_command: "{{ tools_prefix | default('/usr/local') }}/bin/jobwarden"
sweep_timer_environment: "{{ scheduler_environment | default({}) }}"
