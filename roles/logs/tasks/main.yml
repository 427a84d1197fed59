---
- name: Check the variables
  ansible.builtin.assert:
    that:
      # The role changes this directory's mode and expires files in it, and logrotate has no way to quote a pattern.
      - logs_dir is match('(/[\w.@+ -]+)+/?\Z') and 'jobwarden' in logs_dir and '..' not in logs_dir
      - logs_keep_months | int > 0
    fail_msg: >-
      logs_dir must be an absolute path of plain characters to a directory of jobwarden's own, with jobwarden in it,
      and logs_keep_months must be above 0.
    quiet: true

- name: Set up the logs, or stop adding to them
  jobwarden.hpc.host_files:
    python: "{{ tools_python | default('auto') }}"
    mounted: "{{ logs_dir if logs_shared | bool and logs_state == 'present' else omit }}"
    files: "{{ _logs_present if logs_state == 'present' else _logs_absent }}"
  register: _logs_result
