---
- name: Look for the node's own slurm.conf, which a configless node lacks
  ansible.builtin.stat:
    path: "{{ _epilog_plan.conf }}"
  register: _epilog_conf

- name: Change the nodes' copies
  ansible.builtin.lineinfile: &line
    path: "{{ _epilog_plan.conf }}"
    # A second Epilog line would replace the first, so ours takes the place of the last, and gives it back.
    regexp: '(?i)^\s*Epilog\s*={{ "" if epilog_state == "present" else ".*" ~ _epilog_script }}'
    line: "{{ _epilog_plan.line or omit }}"
    state: "{{ 'present' if _epilog_plan.line else 'absent' }}"
  when: _epilog_conf.stat.exists

- name: Change the controller's copy  # noqa: run-once[task]
  ansible.builtin.lineinfile: *line
  delegate_to: "{{ epilog_scheduler_host }}"
  run_once: true
