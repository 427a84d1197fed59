---
- name: Verify the role, and its removal
  hosts: compute
  gather_facts: false
  tasks:
    - name: See that cron takes the entry, and that its sweep only reports
      ansible.builtin.shell: |
        set -ex
        grep -F "0 */2 * * * root /etc/jobwarden/sweep" /etc/cron.d/jobwarden-sweep
        crontab -n /etc/cron.d/jobwarden-sweep
        grep -e --dry-run /etc/jobwarden/sweep
        /etc/jobwarden/sweep
      changed_when: false

    - name: Remove the role
      ansible.builtin.include_role:
        name: jobwarden.hpc.sweep_timer
      vars:
        sweep_timer_state: absent

    - name: See that only the last report is left
      ansible.builtin.shell: |
        set -ex
        test ! -e /etc/cron.d/jobwarden-sweep
        test ! -e /etc/jobwarden/sweep
        test -s /var/log/jobwarden-sweep.txt
      changed_when: false
