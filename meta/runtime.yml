---
requires_ansible: ">=2.16.0"
action_groups:
  scheduler:
    - category_info
    - epilog_hook
    - job_cleanup
    - job_info
    - job_processes
    - job_submit
    - job_wait
    - orphan_sweep
    - priority_info
    - queue_info
    - rank_info
    - scheduler_config
