---
# Each host appends to and rotates only its own files: neither is safe across NFS clients.
_logs_host_dir: "{{ logs_dir | regex_replace('/+$', '') }}{{ '/' ~ inventory_hostname if logs_shared | bool else '' }}"
_logs_directories:
  # 0755, because parents that are created on the way get the same mode. The files in it are 0600.
  - {path: "{{ _logs_host_dir }}", mode: "0755"}
  # Users can add files, which are private, and cannot remove another's.
  - {path: "{{ _logs_host_dir }}/users", mode: "1777"}
  - {path: /etc/jobwarden, mode: "0755"}
_logs_audit_file: {path: "{{ _logs_host_dir }}/audit.jsonl", mode: "0600"}
_logs_settings_file: {path: /etc/jobwarden/logs.json, mode: "0644"}
_logs_rotation_file: {path: /etc/logrotate.d/jobwarden, mode: "0644"}
_logs_all: "{{ _logs_directories + [_logs_audit_file, _logs_settings_file, _logs_rotation_file] }}"
_logs_can_rotate: "{{ 'logrotate is installed' in _logs_in_place.stdout }}"
_logs_settings:
  log_dir: "{{ _logs_host_dir }}"
  log_managed: true
  log_shared: "{{ logs_shared | bool }}"
  log_syslog: "{{ logs_syslog_socket if logs_syslog | bool else '' }}"
