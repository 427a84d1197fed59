---
# ansible-playbook submit_job.yml -e 'command="./solve mesh.msh" processes=4 walltime=2h owner=alice'
# Each option of the module is the variable of its name: see ansible-doc jobwarden.hpc.job_submit
- name: Submit jobs
  # Any host will do, whatever --limit says: the task runs on the head.
  hosts: "{{ 'localhost,all' if groups.all or ansible_limit is undefined else undef('--limit needs an inventory') }}"
  gather_facts: false
  strategy: linear  # others would run the task once for each host
  tasks:
    - name: Submit  # noqa: run-once[task]
      jobwarden.hpc.job_submit:
        from_variables: true
        print_table: true
      delegate_to: >-
        {{ scheduler_host | default(jobwarden_scheduler_host, true)
           | default(groups[jobwarden_head_group | default('head', true)][0], true) | default('localhost') }}
      run_once: true
      register: jobwarden_result
