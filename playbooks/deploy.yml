---
# ansible-playbook deploy.yml [-e jobwarden_enforce=true] [-e epilog_configure=true] [-e state=absent]
- name: Install the tools and the logs
  hosts: &everywhere >-
    {{ ['head', 'login', 'compute'] | select('in', groups) | list
       + [scheduler_host | default(groups.head[0]) | default('localhost')] }}
  become: true
  gather_facts: false
  tasks:
    - name: Check the inventory  # noqa: run-once[task]
      ansible.builtin.assert:
        that:
          - groups.compute | default([]) | length > 0
          - scheduler_host | default('localhost') in groups.all + ['localhost']
        fail_msg: The inventory needs the hosts that run jobs in a group named compute, and scheduler_host if that is set.
        quiet: true
      run_once: true

    - name: Install
      ansible.builtin.include_role:
        name: jobwarden.hpc.{{ role }}
      loop: [tools, logs]
      loop_control:
        loop_var: role
      when: state | default('present') != 'absent'

- name: Set up the epilog
  hosts: compute
  become: true
  gather_facts: false
  roles:
    - jobwarden.hpc.epilog

- name: Schedule the sweeps
  hosts: "{{ scheduler_host | default(groups.head[0]) | default('localhost') }}"
  become: true
  gather_facts: false
  roles:
    - jobwarden.hpc.sweep_timer

- name: Remove the logs' settings and the tools, once nothing calls them
  hosts: *everywhere
  become: true
  gather_facts: false
  tasks:
    - name: Remove
      ansible.builtin.include_role:
        name: jobwarden.hpc.{{ role }}
      loop: [logs, tools]
      loop_control:
        loop_var: role
      when: state | default('present') == 'absent'
