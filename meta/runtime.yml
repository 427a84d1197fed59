---
requires_ansible: ">=2.16.0"
action_groups:
  scheduler:
    - category_info
    - epilog_hook
    - history_info
    - job_cleanup
    - job_info
    - job_processes
    - job_submit
    - job_wait
    - leak_info
    - node_info
    - orphan_sweep
    - priority_info
    - queue_info
    - rank_info
    - scheduler_config
