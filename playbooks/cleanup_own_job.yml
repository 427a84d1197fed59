---
# For AWX: clean up a job, but only one that belongs to the person who launched the template.
- name: Delete a job of the launcher's own and end what it left
  hosts: localhost,all
  gather_facts: false
  strategy: linear  # others would run the tasks once for each host
  any_errors_fatal: true
  tasks:
    # A workflow or a schedule can pass any variable, even awx_user_name. It cannot set the launch type.
    - name: Require a launch by a person in AWX  # noqa: run-once[task]
      ansible.builtin.assert:
        that: awx_job_launch_type | default('') in ['manual', 'relaunch'] and awx_user_name is defined
        fail_msg: A person must launch this template in AWX herself, not through a workflow or a schedule. Nothing was changed.
        quiet: true
      run_once: true

    - name: Require a name that is no number  # noqa: run-once[task]
      ansible.builtin.assert:
        that: awx_user_name is string and not awx_user_name.isdigit()
        fail_msg: Your name in AWX is a number, and would be taken for a uid that may be anyone's. Nothing was changed.
        quiet: true
      run_once: true

    - name: Clean up  # noqa: run-once[task]
      jobwarden.hpc.job_cleanup:
        owner: "{{ awx_user_name }}"
        all_jobs: false
        from_variables: true
        print_table: true
        recap: true
      run_once: true
      register: jobwarden_result

- name: Recap
  ansible.builtin.import_playbook: recap.yml
