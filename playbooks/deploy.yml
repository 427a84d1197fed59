---
# ansible-playbook deploy.yml [--check] [-e jobwarden_enforce=true] [-e epilog_configure=true] [-e state=absent]
# Ansible works out the hosts of the first play before it can read an inventory's variables. So that play only checks.
- name: Check the inventory
  hosts: "{{ 'all' if groups.all else 'localhost' }}"
  gather_facts: false
  strategy: linear # in every play, whatever the site's default: the scheduler is changed once all nodes are ready
  tasks:
    - name: Find the head and the nodes  # noqa: run-once[task]
      ansible.builtin.assert:
        that: not problem
        fail_msg: "{{ problem }}"
        quiet: true
      vars:
        problem: "{{ lookup('jobwarden.hpc.deploy_hosts').problem }}"
      run_once: true

- name: Install the tools and the logs
  hosts: "{{ lookup('jobwarden.hpc.deploy_hosts').everywhere }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Check the options
      jobwarden.hpc.playbook_options:
        others: [
          --limit, state, scheduler, scheduler_environment, jobwarden_enforce, strays, min_age,
          exempt_users, exempt_groups, exempt_commands, exempt_rules,
          tools_state, tools_prefix, tools_python, tools_install_python, tools_commands, tools_replace, tools_settings,
          tools_profiles,
          logs_state, logs_dir, logs_shared, logs_keep_months, logs_syslog, logs_syslog_socket,
          epilog_state, epilog_configure, epilog_ignore_hosts, epilog_chain, epilog_scheduler, epilog_scheduler_host,
          epilog_grace, epilog_time_limit, epilog_command, epilog_environment,
          sweep_timer_state, sweep_timer_minutes, sweep_timer_options, sweep_timer_prometheus, sweep_timer_kind,
          sweep_timer_group, sweep_timer_command, sweep_timer_environment,
        ]
      register: jobwarden_options
      any_errors_fatal: true

    # The scheduler must not be hooked to a script that some host only pretended to write.
    - name: Make it a dry run everywhere if it is one anywhere  # noqa: run-once[task]
      ansible.builtin.set_fact:
        _jobwarden_dry_run: >-
          {{ ansible_play_hosts | map('extract', hostvars, ['jobwarden_options', 'options', 'dry_run']) is any }}
      run_once: true

    - name: Install
      check_mode: "{{ _jobwarden_dry_run }}"
      when: lookup('jobwarden.hpc.role_state') != 'absent'
      block:
        - name: Install the tools
          ansible.builtin.import_role:
            name: jobwarden.hpc.tools

        - name: Set up the logs
          ansible.builtin.import_role:
            name: jobwarden.hpc.logs

- name: Set up the epilog
  hosts: "{{ lookup('jobwarden.hpc.deploy_hosts').compute }}"
  become: true
  gather_facts: false
  strategy: linear
  roles:
    - role: jobwarden.hpc.epilog
      check_mode: "{{ _jobwarden_dry_run }}"

- name: Schedule the sweeps
  hosts: "{{ lookup('jobwarden.hpc.deploy_hosts').head }}"
  become: true
  gather_facts: false
  strategy: linear
  roles:
    - role: jobwarden.hpc.sweep_timer
      check_mode: "{{ _jobwarden_dry_run }}"

- name: Finish
  hosts: "{{ lookup('jobwarden.hpc.deploy_hosts').everywhere }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Remove the logs' settings and the tools, once nothing calls them
      ansible.builtin.include_role:
        name: jobwarden.hpc.{{ role }}
        apply:
          check_mode: "{{ _jobwarden_dry_run }}"
      loop: "{{ ['logs', 'tools'] if lookup('jobwarden.hpc.role_state') == 'absent' else [] }}"
      loop_control:
        loop_var: role

    - name: Sum up  # noqa: run-once[task]
      ansible.builtin.debug:
        msg: "{{ ansible_play_hosts_all | jobwarden.hpc.deploy_summary(ansible_play_hosts, hostvars) }}"
      run_once: true
