---
# ansible-playbook cleanup_job.yml -e job=1234
- name: Delete a job and end what it left
  # Any host will do, whatever --limit says: the one task calls the job's hosts itself.
  hosts: "{{ 'localhost,all' if groups.all or ansible_limit is undefined else undef('--limit needs an inventory') }}"
  gather_facts: false
  tasks:
    - name: Clean up  # noqa: run-once[task]
      jobwarden.hpc.job_cleanup:
        # In a list, a number stays a number and is refused.
        job: "{{ [job | jobwarden.hpc.as_typed('job')] if job is defined else omit }}"
        owner: "{{ owner | jobwarden.hpc.as_typed('owner') if owner is defined else omit }}"
        scheduler: "{{ scheduler | default(omit) }}"
        scheduler_host: "{{ scheduler_host | default(omit) }}"
        leftovers_only: "{{ leftovers_only | default(omit) }}"
        hosts: "{{ job_hosts | default(omit) }}"
        unattended: "{{ unattended | default(omit) }}"
        force: "{{ force | default(omit) }}"
        wait: "{{ wait | default(omit) }}"
        wait_timeout: "{{ wait_timeout | default(omit) }}"
        grace: "{{ grace | default(omit) }}"
        deadline: "{{ deadline | default(omit) }}"
        fanout: "{{ fanout | default(omit) }}"
        report: "{{ report | default(omit) }}"
        print_table: true
      vars:
        jobwarden_from_caller: [job, owner, force]  # never from the inventory
      environment: "{{ scheduler_environment | default({}) }}"
      run_once: true
      register: jobwarden_result
      failed_when: false  # the recap fails instead, once it has named the hosts

    # Artifacts become variables of later jobs, and are then templates. So no text of a user's goes in.
    - name: Give AWX the outcome  # noqa: run-once[task]
      ansible.builtin.set_stats:
        aggregate: false
        data:
          jobwarden_cleanup:
            succeeded: "{{ jobwarden_result.problems is defined and jobwarden_result.problems | length == 0 }}"
            dry_run: "{{ jobwarden_result.dry_run | default(ansible_check_mode) }}"
            jobs: "{{ jobwarden_result.jobs | default([]) | map(attribute='job') | list }}"
            unreachable_hosts: "{{ jobwarden_result.hosts.unreachable | default([]) }}"
      run_once: true

- name: Recap
  ansible.builtin.import_playbook: recap.yml
