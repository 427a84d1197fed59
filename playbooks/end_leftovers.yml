---
# The rulebook of the same name runs this. ansible-rulebook copies it away, so it can import no other file.
- name: End what runs that are over left on their hosts
  hosts: localhost,all
  gather_facts: false
  tasks:
    - name: End each owner's leftovers  # noqa: run-once[task]
      jobwarden.hpc.job_cleanup:
        job: "{{ item.jobs }}"
        owner: "{{ item.owner }}"
        hosts: "{{ item.hosts }}"
        leftovers_only: true  # the id may be back in the queue already
        unattended: true
        scheduler: "{{ scheduler | default(omit) }}"
        scheduler_host: "{{ scheduler_host | default(omit, true) }}"
        print_table: true
      environment: "{{ scheduler_environment | default({}) }}"
      loop: "{{ ended }}"
      loop_control:
        label: "{{ item.owner }}"
      run_once: true
