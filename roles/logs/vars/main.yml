---
# Each host appends to and rotates only its own files: neither is safe across NFS clients.
_logs_host_dir: "{{ logs_dir | regex_replace('/+$', '') }}{{ '/' ~ inventory_hostname if logs_shared | bool else '' }}"
_logs_present:
  - {path: "{{ _logs_host_dir }}", state: directory, mode: "0755"}
  # Users can add files, which are private, and cannot remove another's.
  - {path: "{{ _logs_host_dir }}/users", state: directory, mode: "1777"}
  # It must exist, because its rotation also expires users' files.
  - {path: "{{ _logs_host_dir }}/audit.jsonl", mode: "0600"}
  - {path: /etc/jobwarden, state: directory, mode: "0755"}
  - path: /etc/jobwarden/logs.json
    content: "{{ _logs_settings | to_nice_json }}\n"
  - path: /etc/logrotate.d/jobwarden
    content: "{{ lookup('ansible.builtin.template', 'logrotate.j2') }}"
    only_if: /etc/logrotate.conf
    otherwise: A host that has no logrotate lets jobwarden's logs grow without limit. Install it and deploy again.
_logs_absent:
  - {path: /etc/jobwarden/logs.json, state: absent}
  - {path: /etc/logrotate.d/jobwarden, state: absent}
  # Users' entries stay, and no more are taken.
  - {path: "{{ _logs_host_dir }}/users", state: directory, mode: "0755", only_if: "{{ _logs_host_dir }}/users"}
_logs_settings:
  version: 1
  log_dir: "{{ _logs_host_dir }}"
  log_managed: true
  log_shared: "{{ logs_shared | bool }}"
  log_syslog: "{{ logs_syslog_socket if logs_syslog | bool else '' }}"
