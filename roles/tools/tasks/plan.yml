---
- name: Check the paths
  ansible.builtin.assert:
    that:
      - tools_prefix is abs
      - tools_python is match('/\S+$')
      - tools_commands is not string and tools_replace is not string
    fail_msg: >-
      tools_prefix must be an absolute path, tools_python one without spaces, and tools_commands and tools_replace lists.
    quiet: true

- name: Pack the zipapp  # noqa: run-once[task]
  ansible.builtin.set_fact:
    _tools_zipapp: "{{ lookup('jobwarden.hpc.zipapp') }}"
  run_once: true

- name: Find what differs
  ansible.builtin.command:
    argv: ["{{ tools_python }}", -I, -S, "-", plan, "{{ _tools_request | to_json }}"]
    stdin: "{{ _tools_installer }}"
    expand_argument_vars: false
  register: _tools_plan
  check_mode: false
  changed_when: false
  failed_when: false

- name: Stop at what is in the way
  ansible.builtin.fail:
    msg: >-
      {{ _tools_answer.refusal if _tools_plan.rc | default(1) == 0 else
         'The installer needs Python 3.9 or later as tools_python, and ' ~ tools_python ~ ' failed: '
         ~ (_tools_plan.stderr | default(_tools_plan.msg, true)).splitlines() | last }}
  when: _tools_plan.rc | default(1) != 0 or _tools_answer.refusal is defined

- name: List the changes
  ansible.builtin.debug:
    msg: "{{ _tools_answer.changes }}"
  changed_when: true
  when: _tools_answer.changes | length > 0
