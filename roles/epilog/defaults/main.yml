---
epilog_state: "{{ state | default('present') }}"
epilog_configure: false
epilog_scheduler: "{{ tools_settings.scheduler | default(scheduler) | default('auto') }}"
epilog_scheduler_host: "{{ scheduler_host | default(groups.head[0]) | default('localhost') }}"
epilog_ignore_hosts: []
epilog_grace: 2
epilog_time_limit: 20
epilog_command: "{{ tools_prefix | default('/usr/local') }}/bin/jobwarden"
epilog_environment: "{{ scheduler_environment | default({}) }}"
