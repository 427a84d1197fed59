---
# An epilog has only its node's settings, and the inventory may protect that node under another name.
- name: Read once what protects each machine  # noqa: run-once[task]
  ansible.builtin.set_fact:
    _tools_read_once: "{{ _tools_by_machine }}"
  run_once: true
  when: tools_state == 'present'

- name: Install, upgrade or remove the commands
  jobwarden.hpc.installation:
    state: "{{ tools_state }}"
    prefix: "{{ tools_prefix }}"
    python: "{{ tools_python }}"
    install_python: "{{ tools_install_python }}"
    commands: "{{ (['jobwarden', 'jobwarden-logs'] + _tools_commands) | unique }}"
    replace: "{{ tools_replace }}"
    files: "{{ _tools_files if tools_state == 'present' else {} }}"
    protections: "{{ _tools_machines if tools_state == 'present' else [] }}"
  register: _tools_result
