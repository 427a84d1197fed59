---
- name: Verify the role, and its removal
  hosts: compute
  gather_facts: false
  tasks:
    - name: See that Slurm runs the script
      ansible.builtin.shell: |
        set -ex
        scontrol show config >/tmp/config
        grep "^Epilog *= /etc/jobwarden/epilog-slurm" /tmp/config
        test -x /etc/jobwarden/epilog-slurm
      changed_when: false

    - name: Remove the role
      ansible.builtin.include_role:
        name: jobwarden.hpc.epilog
      vars:
        epilog_state: absent
        epilog_configure: true
        epilog_scheduler_host: head

    - name: See that Slurm has no epilog and the script is gone
      ansible.builtin.shell: |
        set -ex
        scontrol show config >/tmp/config
        grep "^Epilog *= (null)" /tmp/config
        test "$(grep -ci ^epilog= /etc/slurm/slurm.conf)" = 0
        test ! -e /etc/jobwarden/epilog-slurm
      changed_when: false
