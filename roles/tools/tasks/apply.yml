---
- name: Send the zipapp
  ansible.builtin.copy:
    src: "{{ _tools_zipapp.path }}"
    dest: "{{ _tools_upload }}"
    mode: "0600"
  diff: false
  when: _tools_answer.upload

- name: Install, upgrade or remove
  ansible.builtin.command:
    argv: ["{{ tools_python }}", -I, -S, "-", apply, "{{ _tools_request | to_json }}"]
    stdin: "{{ _tools_installer }}"
    expand_argument_vars: false
  register: _tools_applied
  changed_when: true
  failed_when: _tools_applied.rc != 0 or (_tools_applied.stdout | from_json).refusal is defined
