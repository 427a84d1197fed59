---
_sweep_timer_script: /etc/jobwarden/sweep
_sweep_timer_report: /var/log/jobwarden-sweep.txt
_sweep_timer_cron_file: /etc/cron.d/jobwarden-sweep
_sweep_timer_units: [jobwarden-sweep.service, jobwarden-sweep.timer]
_sweep_timer_unit_dir: /etc/systemd/system
_sweep_timer_wanted: >-
  {{ 'none' if sweep_timer_state == 'absent' else
     sweep_timer_kind if sweep_timer_kind != 'auto' else
     'systemd' if 'systemd' in _sweep_timer_host.stdout_lines else 'cron' }}
