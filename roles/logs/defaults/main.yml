---
logs_state: "{{ lookup('jobwarden.hpc.role_state') }}"
logs_dir: /var/log/jobwarden
logs_shared: false
logs_keep_months: 12
logs_syslog: false
logs_syslog_socket: /dev/log
