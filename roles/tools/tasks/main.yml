---
- name: Install, upgrade or remove the commands
  jobwarden.hpc.installation:
    state: "{{ tools_state }}"
    prefix: "{{ tools_prefix }}"
    python: "{{ tools_python }}"
    install_python: "{{ tools_install_python }}"
    commands: "{{ (['jobwarden', 'jobwarden-logs'] + _tools_commands) | unique }}"
    replace: "{{ tools_replace }}"
    files: "{{ _tools_files if tools_state == 'present' else {} }}"
  register: _tools_result
