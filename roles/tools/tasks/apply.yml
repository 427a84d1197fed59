---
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

- name: Send the zipapp
  ansible.builtin.copy:
    src: "{{ _tools_zipapp.path }}"
    dest: "{{ _tools_upload }}"
    mode: "0600"
  diff: false
  when: _tools_answer.upload and not ansible_check_mode

- name: Install, upgrade or remove
  ansible.builtin.command:
    argv: ["{{ tools_python }}", -I, -S, "-", apply, "{{ _tools_request | to_json }}"]
    stdin: "{{ _tools_installer }}"
    expand_argument_vars: false
  register: _tools_applied
  changed_when: true
  failed_when: _tools_applied.rc != 0 or (_tools_applied.stdout | from_json).refusal is defined
  when: not ansible_check_mode
