---
- name: Check that every slice can find the scheduler
  ansible.builtin.assert:
    that:
      - awx_sweep_slices | int >= 1
      - awx_sweep_slices | int == 1 or 'scheduler_host' in _awx_variables
    fail_msg: awx_sweep_slices must be 1 or more, and more than 1 needs awx_scheduler_host, since most slices lack the head.
    quiet: true

- name: Check that no template names a job
  ansible.builtin.assert:
    that: awx_variables.keys() | intersect(['job', 'owner']) | length == 0
    fail_msg: job and owner are the surveys' to ask. In awx_variables they would stand in for a missing answer.
    quiet: true

- name: Declare the job templates
  awx.awx.job_template:
    name: "{{ item.name }}"
    description: "{{ item.description }}"
    organization: "{{ awx_organization }}"
    project: "{{ awx_project }}"
    playbook: "{{ [awx_playbook_dir, item.playbook ~ '.yml'] | path_join | normpath }}"
    inventory: "{{ awx_inventory }}"
    credentials: "{{ awx_credentials }}"
    execution_environment: "{{ awx_execution_environment or omit }}"
    become_enabled: "{{ awx_become }}"
    extra_vars: "{{ _awx_variables | combine(item.variables | default({})) }}"
    job_type: "{{ item.job_type | default('run') }}"
    ask_job_type_on_launch: true
    ask_variables_on_launch: false
    survey_enabled: "{{ item.survey is defined }}"
    survey_spec: "{{ {'name': '', 'description': '', 'spec': item.survey} if item.survey is defined else omit }}"
    # Only sweeps are sliced or limited: a cleanup must reach all of its job's hosts.
    job_slice_count: "{{ awx_sweep_slices if item.sweep is defined else 1 }}"
    ask_job_slice_count_on_launch: "{{ item.sweep is defined }}"
    ask_limit_on_launch: "{{ item.sweep is defined }}"
    allow_simultaneous: "{{ item.sweep is undefined }}"
  loop: "{{ _awx_templates }}"
  loop_control:
    label: "{{ item.name }}"
  register: _awx_declared

# The schedule module fails on a template that is not there, and in check mode a new one is not.
- name: Schedule the sweeps
  ansible.builtin.include_tasks: schedules.yml
  when: (_awx_declared.results | selectattr('item.sweep', 'defined') | first).id is defined
