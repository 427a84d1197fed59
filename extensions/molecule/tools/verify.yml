---
- name: Verify the role, and its removal
  hosts: compute
  gather_facts: false
  tasks:
    - name: See that the commands run and the site's files are there
      ansible.builtin.shell: |
        set -ex
        /usr/local/bin/jobwarden --version
        /usr/local/bin/cdel --help
        test ! -e /usr/local/bin/ugsubmit
        grep -F "backup*" /etc/jobwarden/settings.json
        grep max_nodes /etc/jobwarden/profiles/small.json
      changed_when: false

    - name: Remove the role
      ansible.builtin.include_role:
        name: jobwarden.hpc.tools
      vars:
        tools_state: absent

    - name: See that nothing is left
      ansible.builtin.shell: |
        set -ex
        test -z "$(find /usr/local/bin /usr/local/share -lname "*jobwarden*")"
        test ! -e /usr/local/lib/jobwarden
        test ! -e /etc/jobwarden
      changed_when: false
