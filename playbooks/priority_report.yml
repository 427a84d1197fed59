---
# ansible-playbook priority_report.yml -e html=priority.html -e what_if=PriorityWeightAge=5000
- name: Report what each waiting job's priority is made of
  # Any host will do, whatever --limit says: the task runs on the head.
  hosts: "{{ 'localhost,all' if groups.all or ansible_limit is undefined else undef('--limit needs an inventory') }}"
  gather_facts: false
  tasks:
    - name: Rank the queue  # noqa: run-once[task]
      jobwarden.hpc.priority_info:
        scheduler: "{{ scheduler | default(omit) }}"
        model: "{{ model | default(omit) }}"
        config: "{{ config | default(omit) }}"
        stats_dir: "{{ stats_dir | default(omit) }}"
        snapshot: "{{ snapshot | default(omit) }}"
        save: "{{ save | default(omit) }}"
        set: "{{ what_if | default(omit) }}"
        try_config: "{{ try_config | default(omit) }}"
        at: "{{ at | default(omit) }}"
        # In a list, a number stays a number and is refused.
        explain: "{{ [explain | jobwarden.hpc.as_typed('explain')] if explain is defined else omit }}"
        top: "{{ top | default(omit) }}"
        format: "{{ format | default(omit) }}"
        html: "{{ html | default(omit) }}"
        report: "{{ report | default(omit) }}"
        print_table: true
      environment: "{{ scheduler_environment | default({}) }}"
      delegate_to: "{{ scheduler_host | default(groups.head | default([]) | first) | default('localhost') }}"
      run_once: true
      register: jobwarden_result
