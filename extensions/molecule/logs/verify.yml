---
- name: Verify the role, and its removal
  hosts: compute
  gather_facts: false
  tasks:
    - name: See that logrotate takes the rules and users can add files
      ansible.builtin.shell: |
        set -ex
        echo kept >>/var/log/jobwarden/audit.jsonl
        logrotate --force --state /tmp/rotation /etc/logrotate.d/jobwarden
        runuser -u alice touch /var/log/jobwarden/users/hers
      changed_when: false

    - name: Remove the role
      ansible.builtin.include_role:
        name: jobwarden.hpc.logs
      vars:
        logs_state: absent

    - name: See that only the logs are left
      ansible.builtin.shell: |
        set -ex
        test ! -e /etc/jobwarden/logs.json
        test ! -e /etc/logrotate.d/jobwarden
        grep kept /var/log/jobwarden/audit.jsonl.1
        test -e /var/log/jobwarden/users/hers
        runuser -u alice -- test ! -w /var/log/jobwarden/users
      changed_when: false
