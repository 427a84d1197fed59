---
- name: Read the scheduler's epilog  # noqa: run-once[task]
  ansible.builtin.command:
    argv:
      - "{{ hostvars[epilog_scheduler_host].tools_python | default(tools_python) | default('/usr/bin/python3') }}"
      - -I
      - -S
      - "-"
      - "{{ _epilog_request | combine({'chain': epilog_chain | default(none)}) | to_json }}"
    stdin: "{{ lookup('ansible.builtin.file', role_path ~ '/../../plugins/module_utils/deploy/hooks.py') }}"
    expand_argument_vars: false
  environment: "{{ epilog_environment }}"
  delegate_to: "{{ epilog_scheduler_host }}"
  run_once: true
  register: _epilog_asked
  check_mode: false
  changed_when: false

- name: Stop if it cannot be told  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: "{{ _epilog_plan.refusal }}"
  run_once: true
  when: _epilog_plan.refusal is defined
