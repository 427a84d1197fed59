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
    that: awx_variables.keys() | intersect(['job', 'owner', 'all_jobs']) | length == 0
    fail_msg: >-
      Which jobs to clean is the surveys' to ask. In awx_variables, job, owner or all_jobs would stand in for a missing answer.
    quiet: true

- name: Declare the notification
  awx.awx.notification_template:
    name: "{{ _awx_notification }}"
    description: Says why a cleanup or a sweep failed, or which orphans a report-only sweep found.
    organization: "{{ awx_organization }}"
    notification_type: "{{ awx_notification.type | default(omit) }}"
    notification_configuration: "{{ awx_notification.configuration | default(omit) }}"
    # These files are templates for AWX to fill in. What a lookup returns, Ansible leaves alone.
    messages:
      started:
      success:
      workflow_approval:
      error:
        message: "{{ lookup('ansible.builtin.file', 'notification.txt') }}"
        body: "{{ lookup('ansible.builtin.file', 'notification.json' if _awx_body_is_json else 'notification.txt') }}"
    state: "{{ 'present' if awx_notification else 'absent' }}"
  vars:
    _awx_body_is_json: "{{ awx_notification.type | default('') in ['webhook', 'awssns', 'pagerduty'] }}"
    _awx_secrets: [password, token, account_token, service_key, grafana_key, aws_secret_access_key, headers]
  no_log: "{{ awx_notification.configuration | default({}) | dict2items | selectattr('key', 'in', _awx_secrets)
              | selectattr('value') | list | length > 0 }}"
  register: _awx_notifier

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
    # dry_run holds even if someone changes the job type by hand. AWX does not tell a slice that it is one.
    extra_vars: >-
      {{ _awx_variables | combine(item.variables | default({}),
                                  {'dry_run': true} if item.report_only is defined else {},
                                  {'sliced': true} if item.slices | default(1) | int > 1 else {}) }}
    job_type: "{{ 'check' if item.report_only is defined else 'run' }}"
    ask_job_type_on_launch: "{{ item.report_only is undefined }}"
    ask_variables_on_launch: false
    survey_enabled: "{{ item.survey is defined }}"
    survey_spec: "{{ {'name': '', 'description': '', 'spec': item.survey} if item.survey is defined else omit }}"
    # Only sweeps are sliced or limited: a cleanup must reach all of its job's hosts.
    limit: "{{ item.limit | default(omit) }}"
    job_slice_count: "{{ item.slices | default(1) }}"
    ask_job_slice_count_on_launch: false
    ask_limit_on_launch: "{{ item.name == _awx_sweep }}"
    allow_simultaneous: "{{ item.sweep is undefined }}"
    notification_templates_error: "{{ _awx_notified if _awx_can_notify else omit }}"
  loop: "{{ _awx_wanted_templates }}"
  loop_control:
    label: "{{ item.name }}"
  register: _awx_declared

- name: Declare the workflow
  awx.awx.workflow_job_template:
    name: "{{ _awx_workflow }}"
    description: Check a cleanup, wait for an approval, and then run it.
    organization: "{{ awx_organization }}"
    survey_enabled: true
    survey_spec: {name: "", description: "", spec: "{{ _awx_cleanup_survey }}"}
    ask_variables_on_launch: false
    allow_simultaneous: true
    notification_templates_approvals: "{{ _awx_notified if _awx_can_notify else omit }}"
    state: "{{ 'present' if awx_approval | bool else 'absent' }}"
  register: _awx_declared_workflow

- name: Remove the job templates that are not asked for
  awx.awx.job_template:
    name: "{{ item }}"
    organization: "{{ awx_organization }}"
    state: absent
  loop: "{{ _awx_templates | rejectattr('wanted') | map(attribute='name') | list }}"

# The modules fail on what is not there, and in check mode a new template or workflow is not.
- name: Add what refers to the templates
  when: _awx_declared.results | rejectattr('id', 'defined') | list | length == 0
  block:
    - name: Schedule the sweeps
      ansible.builtin.include_tasks: schedules.yml

    - name: Declare the workflow's steps
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ _awx_workflow }}"
        organization: "{{ awx_organization }}"
        lookup_organization: "{{ awx_organization }}"
        identifier: "{{ item.identifier }}"
        unified_job_template: "{{ item.template | default(omit) }}"
        approval_node: >-
          {{ item.approval | combine({'timeout': awx_approval_minutes | int * 60}) if item.approval is defined else omit }}
        success_nodes: "{{ item.next | default(omit) }}"
      loop: "{{ _awx_steps }}"
      loop_control:
        label: "{{ item.identifier }}"
      when: awx_approval | bool and _awx_declared_workflow.id is defined
