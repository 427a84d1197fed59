---
# ansible-playbook submit_job.yml -e 'command="./solve mesh.msh" processes=4 walltime=2h owner=alice'
# `job` takes any of job_submit's options for a job, or a list of such jobs.
- name: Submit jobs
  # Any host will do, whatever --limit says: the task runs on the head.
  hosts: "{{ 'localhost,all' if groups.all or ansible_limit is undefined else undef('--limit needs an inventory') }}"
  gather_facts: false
  tasks:
    - name: Submit  # noqa: run-once[task]
      jobwarden.hpc.job_submit:
        jobs: "{{ [job] | flatten(1) if job is defined else omit }}"
        command: "{{ command | default(omit) }}"
        name: "{{ job_name | default(omit) }}"
        processes: "{{ processes | default(omit) }}"
        per_node: "{{ per_node | default(omit) }}"
        walltime: "{{ walltime | default(omit) }}"
        memory: "{{ memory | default(omit) }}"
        memory_per_process: "{{ memory_per_process | default(omit) }}"
        gpus: "{{ gpus | default(omit) }}"
        queue: "{{ queue | default(partition) | default(omit) }}"
        account: "{{ account | default(omit) }}"
        constraint: "{{ constraint | default(omit) }}"
        parallel_environment: "{{ parallel_environment | default(omit) }}"
        exclusive: "{{ exclusive | default(omit) }}"
        mail: "{{ mail | default(omit) }}"
        email: "{{ email | default(omit) }}"
        environment: "{{ job_environment | default(omit) }}"
        array: "{{ array | default(omit) }}"
        # In a list, a number stays a number and is refused.
        after: "{{ [after | jobwarden.hpc.as_typed('after')] if after is defined else omit }}"
        after_ok: "{{ [after_ok | jobwarden.hpc.as_typed('after_ok')] if after_ok is defined else omit }}"
        prefix: "{{ prefix | default(omit) }}"
        launcher: "{{ launcher | default(omit) }}"
        launcher_options: "{{ launcher_options | default(omit) }}"
        scheduler_options: "{{ scheduler_options | default(omit) }}"
        site_parameters: "{{ site_parameters | default(omit) }}"
        allocate: "{{ allocate | default(omit) }}"
        directory: "{{ directory | default(omit) }}"
        key: "{{ key | default(omit) }}"
        user: "{{ user | default(owner) | default(omit) }}"
        site: "{{ site | default(omit) }}"
        scheduler: "{{ scheduler | default(omit) }}"
        report: "{{ report | default(omit) }}"
        print_table: true
      vars:
        jobwarden_from_caller: [user, owner]  # never from the inventory
      environment: "{{ scheduler_environment | default({}) }}"
      delegate_to: "{{ scheduler_host | default(groups.head | default([]) | first) | default('localhost') }}"
      run_once: true
      register: jobwarden_result
