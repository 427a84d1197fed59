---
epilog_state: "{{ lookup('jobwarden.hpc.role_state') }}"
epilog_configure: false
epilog_scheduler: "{{ tools_settings.scheduler | default(jobwarden_scheduler) | default(scheduler) | default('auto') }}"
epilog_scheduler_host: >-
  {{ scheduler_host | default(jobwarden_scheduler_host)
     | default(groups[jobwarden_head_group | default('head')][0]) | default('localhost') }}
epilog_ignore_hosts: []
epilog_grace: 2
epilog_time_limit: 20
epilog_command: "{{ tools_prefix | default('/usr/local') }}/bin/jobwarden"
epilog_environment: "{{ jobwarden_scheduler_environment | default(scheduler_environment) | default({}) }}"
