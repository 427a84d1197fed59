---
requires_ansible: ">=2.16.0"
action_groups:
  scheduler:
    - job_cleanup
    - job_processes
    - orphan_sweep
    - rank_info
