---
- name: See whether the node's slurm.conf has our line
  ansible.builtin.command:
    argv: [grep, -qi, "^[[:space:]]*Epilog[[:space:]]*=.*{{ _epilog_script }}", "{{ _epilog_plan.conf }}"]
  register: _epilog_conf
  check_mode: false
  changed_when: false
  failed_when: false  # 2 on a configless node, which has no copy

- name: Change the nodes' copies
  ansible.builtin.lineinfile: &line
    path: "{{ _epilog_plan.conf }}"
    # A second Epilog line would replace the first, so ours takes the place of the last, and gives it back.
    regexp: '(?i)^\s*Epilog\s*={{ "" if epilog_state == "present" else ".*" ~ _epilog_script }}'
    line: "{{ _epilog_plan.line or omit }}"
    state: "{{ 'present' if _epilog_plan.line else 'absent' }}"
  when: _epilog_conf.rc == (1 if epilog_state == 'present' else 0)

- name: Change the controller's copy  # noqa: run-once[task]
  ansible.builtin.lineinfile: *line
  delegate_to: "{{ epilog_scheduler_host }}"
  run_once: true
  when: _epilog_plan.advice | length > 0
