---
# ansible-playbook sweep_orphans.yml [--check]
# Each option of the module is the variable of its name: see ansible-doc jobwarden.hpc.orphan_sweep
- name: Sweep the fleet for orphans
  # Any host will do, whatever --limit says: the one task calls the others itself.
  hosts: "{{ 'localhost,all' if groups.all or ansible_limit is undefined else undef('--limit needs an inventory') }}"
  gather_facts: false
  strategy: linear  # others would run the task once for each host
  tasks:
    - name: Sweep  # noqa: run-once[task]
      jobwarden.hpc.orphan_sweep:
        from_variables: true
        print_table: true
        recap: true
      run_once: true
      register: jobwarden_result

- name: Recap
  ansible.builtin.import_playbook: recap.yml
