---
# ansible-playbook sweep_orphans.yml [--check]
- name: Sweep the fleet for orphans
  # Any host will do, whatever --limit says: the one task calls the others itself.
  hosts: "{{ 'localhost,all' if groups.all or ansible_limit is undefined else undef('--limit needs an inventory') }}"
  gather_facts: false
  tasks:
    - name: Sweep  # noqa: run-once[task]
      jobwarden.hpc.orphan_sweep:
        scheduler: "{{ scheduler | default(omit) }}"
        scheduler_host: "{{ scheduler_host | default(omit) }}"
        owner: "{{ owner | jobwarden.hpc.as_typed('owner') if owner is defined else omit }}"
        strays: "{{ strays | default(omit) }}"
        min_age: "{{ min_age | default(omit) }}"
        max_jobs: "{{ max_jobs | default(omit) }}"
        max_unreachable: "{{ max_unreachable | default(omit) }}"
        grace: "{{ grace | default(omit) }}"
        drain: "{{ drain | default(omit) }}"
        trust_unproven: "{{ trust_unproven | default(omit) }}"
        exempt_users: "{{ exempt_users | default(omit) }}"
        exempt_groups: "{{ exempt_groups | default(omit) }}"
        exempt_commands: "{{ exempt_commands | default(omit) }}"
        exempt_rules: "{{ exempt_rules | default(omit) }}"
        deadline: "{{ deadline | default(omit) }}"
        fanout: "{{ fanout | default(omit) }}"
        report: "{{ report | default(omit) }}"
        prometheus: "{{ prometheus | default(omit) }}"
        html: "{{ html | default(omit) }}"
        print_table: true
      vars:
        jobwarden_from_caller: [owner]  # never from the inventory
      environment: "{{ scheduler_environment | default({}) }}"
      run_once: true
      register: jobwarden_result
      failed_when: false  # the recap fails instead, once it has named the hosts

    # Artifacts become variables of later jobs, and are then templates. So no text of a user's goes in.
    - name: Give AWX the counts and ids  # noqa: run-once[task]
      ansible.builtin.set_stats:
        aggregate: false
        data:
          jobwarden_sweep:
            succeeded: "{{ jobwarden_result.problems is defined and jobwarden_result.problems | length == 0 }}"
            dry_run: "{{ jobwarden_result.dry_run | default(ansible_check_mode) }}"
            counts: "{{ jobwarden_result.counts | default({}) }}"
            orphaned_jobs: "{{ jobwarden_result.orphaned_jobs | default([]) }}"
            stuck_jobs: "{{ jobwarden_result.stuck | default([]) | map(attribute='job') | list }}"
            unreachable_hosts: "{{ jobwarden_result.hosts.unreachable | default([]) }}"
      run_once: true

- name: Recap
  ansible.builtin.import_playbook: recap.yml
