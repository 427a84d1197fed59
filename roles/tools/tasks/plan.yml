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
