---
# ansible-playbook list_ranks.yml [-e job=1234]
# Each option of the module is the variable of its name: see ansible-doc jobwarden.hpc.rank_info
- name: List MPI ranks
  # Any host will do, whatever --limit says: the one task calls the others itself.
  hosts: "{{ 'localhost,all' if groups.all or ansible_limit is undefined else undef('--limit needs an inventory') }}"
  gather_facts: false
  strategy: linear  # others would run the task once for each host
  tasks:
    - name: List  # noqa: run-once[task]
      jobwarden.hpc.rank_info:
        from_variables: true
        print_table: true
        recap: true
      run_once: true
      register: jobwarden_result

- name: Recap
  ansible.builtin.import_playbook: recap.yml
