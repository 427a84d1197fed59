---
# ansible-playbook list_ranks.yml [-e job=1234]
- name: List MPI ranks
  # Any host will do, whatever --limit says: the one task calls the others itself.
  hosts: "{{ 'localhost,all' if groups.all or ansible_limit is undefined else undef('--limit needs an inventory') }}"
  gather_facts: false
  tasks:
    - name: List  # noqa: run-once[task]
      jobwarden.hpc.rank_info:
        # In a list, a number stays a number and is refused.
        job: "{{ [job | jobwarden.hpc.as_typed('job')] if job is defined else omit }}"
        namespace: "{{ mpi_namespace | default(omit) }}"  # `namespace` is a function of Jinja's
        launcher: "{{ launcher | default(omit) }}"
        daemons: "{{ daemons | default(omit) }}"
        nodes: "{{ nodes | default(omit) }}"
        scheduler: "{{ scheduler | default(omit) }}"
        scheduler_host: "{{ scheduler_host | default(omit) }}"
        deadline: "{{ deadline | default(omit) }}"
        fanout: "{{ fanout | default(omit) }}"
        report: "{{ report | default(omit) }}"
        print_table: true
      vars:
        jobwarden_from_caller: [job, launcher, daemons, nodes]  # never from the inventory
      environment: "{{ scheduler_environment | default({}) }}"
      run_once: true
      register: jobwarden_result
      failed_when: false  # the recap fails instead, once it has named the hosts

- name: Recap
  ansible.builtin.import_playbook: recap.yml
