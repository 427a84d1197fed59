---
# The rulebook of the same name runs this. ansible-rulebook copies it away, so it can import no other file.
- name: End what runs that are over left on their hosts
  hosts: localhost,all
  gather_facts: false
  strategy: linear  # others would run the task once for each host
  tasks:
    - name: End each owner's leftovers  # noqa: run-once[task]
      jobwarden.hpc.job_cleanup:
        job: "{{ item.jobs }}"
        owner: "{{ item.owner }}"
        hosts: "{{ item.hosts }}"
        leftovers_only: true  # the id may be back in the queue already
        unattended: true
        all_jobs: false
        force: false
        from_variables: true
        print_table: true
      loop: "{{ ended }}"
      loop_control:
        label: "{{ item.owner }}"
      run_once: true
