---
# Alert rules for the metrics of jobwarden's sweeps and epilogs. The times suit a sweep every 15 minutes.
groups:
  - name: jobwarden
    rules:
      - alert: JobwardenSweepFailing
        expr: jobwarden_sweep_success == 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Sweeps on {{ $labels.instance }} fail. `jobwarden status` says why.

      - alert: JobwardenSweepStale
        expr: time() - jobwarden_sweep_timestamp_seconds > 3600
        labels: {severity: warning}
        annotations:
          summary: No sweep has run on {{ $labels.instance }} for over an hour. Check its timer.

      - alert: JobwardenProcessWillNotDie
        expr: jobwarden_sweep_node_stuck_processes > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} has processes that no signal can end ({{ $value }}). Drain it, and look for a hung mount or device."

      - alert: JobwardenOrphansLeft
        expr: jobwarden_sweep_node_orphans_left > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has orphans that sweeps only report ({{ $value }}). Clean up their jobs, or enforce there."

      - alert: JobwardenJobStuck
        expr: jobwarden_sweep_node_stuck_jobs > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} keeps a deleted or completing job in the queue. Run `jobwarden cleanup --force` on that job."

      - alert: JobwardenNodeNotSwept
        expr: jobwarden_sweep_node_not_swept > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has not been swept for an hour. `jobwarden doctor` says why."

      # A node's first epilog makes the counter, and increase() cannot see a count that starts above 0.
      - alert: JobwardenEpilogFailed
        expr: >-
          increase(jobwarden_epilog_failures_total[1h]) > 0
          or (jobwarden_epilog_failures_total > 0 and jobwarden_epilog_failures_total == jobwarden_epilog_runs_total)
        labels: {severity: warning}
        annotations:
          summary: An epilog failed on {{ $labels.node }}. Run `jobwarden-logs epilog` there.
