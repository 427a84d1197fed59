---
# The end of the playbooks whose one task spans hosts: a line in the recap for each host that matters, then the verdict.
- name: Find the hosts to report
  hosts: localhost,all
  gather_facts: false
  tasks:
    - name: List the hosts where something happened  # noqa: run-once[task]
      ansible.builtin.add_host:
        name: "{{ item.host }}"
        groups: jobwarden_recap
        jobwarden_entry: "{{ item }}"
      loop: "{{ jobwarden_result | jobwarden.hpc.recap_entries(groups) }}"
      loop_control:
        label: "{{ item.host }}"
      run_once: true
      changed_when: false

- name: Report each host
  hosts: "{{ 'jobwarden_recap' if 'jobwarden_recap' in groups else '!all' }}"
  gather_facts: false
  tasks:
    - name: What happened here
      jobwarden.hpc.recap:
        entry: "{{ jobwarden_entry }}"
      ignore_unreachable: "{{ jobwarden_entry.tolerated }}"

- name: Conclude
  hosts: localhost,all
  gather_facts: false
  tasks:
    - name: Fail unless the work is done and verified  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: "{{ jobwarden_result.msg }}"
      run_once: true
      when: jobwarden_result.problems is undefined or jobwarden_result.problems | length > 0
