---
# ansible-playbook deploy.yml [-e jobwarden_enforce=true] [-e epilog_configure=true] [-e state=absent]
- name: Install the tools and the logs
  hosts: &everywhere >-
    {{ undef('the inventory needs a group named compute, with the hosts that run jobs') if not groups.compute | default([])
       else undef('scheduler_host must be in the inventory') if scheduler_host | default('localhost') not in groups.all + ['localhost']
       else ['head', 'login', 'compute'] | select('in', groups) | list
            + [scheduler_host | default(groups.head[0]) | default('localhost')] }}
  become: true
  gather_facts: false
  tasks:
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
