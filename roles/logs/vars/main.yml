---
# Each host appends to and rotates only its own files: neither is safe across NFS clients.
_logs_host_dir: "{{ logs_dir | regex_replace('/+$', '') }}{{ '/' ~ inventory_hostname if logs_shared | bool else '' }}"
_logs_settings_file: /etc/jobwarden/logs.json
_logs_rotation_file: /etc/logrotate.d/jobwarden
_logs_settings:
  log_dir: "{{ _logs_host_dir }}"
  log_managed: true
  log_shared: "{{ logs_shared | bool }}"
  log_syslog: "{{ logs_syslog_socket if logs_syslog | bool else '' }}"
