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

# The tasks that this saves start eight modules on the host, and raw starts none.
- name: See whether all is in place
  ansible.builtin.raw: >-  # one line, which a csh can pass on
    test -e /etc/logrotate.conf && echo logrotate is installed
    {% for each in _logs_all %}
    && test "$(stat -Lc %u:%04a {{ each.path | quote }})" = 0:{{ each.mode }}
    {% endfor %}
    && test "$(sha256sum <{{ _logs_settings_file.path }})" = "{{ (_logs_settings | to_nice_json ~ newline) | hash('sha256') }}  -"
    && test "$(sha256sum <{{ _logs_rotation_file.path }})" = "{{ lookup('ansible.builtin.template', 'logrotate.j2') | hash('sha256') }}  -"
  args:
    executable: /bin/sh
  vars:
    newline: "\n"
  register: _logs_in_place
  check_mode: false
  changed_when: false
  failed_when: false

- name: Set up or remove the logs
  ansible.builtin.include_tasks: "{{ logs_state }}.yml"
  when: logs_state == 'absent' or _logs_in_place.rc | default(1) != 0
