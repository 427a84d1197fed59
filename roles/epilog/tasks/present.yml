---
# The tasks that this saves start three modules on the host, and raw starts none.
- name: See whether jobwarden and the script are in place
  ansible.builtin.raw: >-  # one line, which a csh can pass on
    test -e {{ epilog_command | quote }} && echo jobwarden is installed
    && test "$(stat -Lc %u:%04a {{ _epilog_script | dirname }} {{ _epilog_script }} | uniq)" = 0:0755
    && test "$(sha256sum <{{ _epilog_script }})" = "{{ lookup('ansible.builtin.template', 'epilog.sh.j2') | hash('sha256') }}  -"
  args:
    executable: /bin/sh
  register: _epilog_in_place
  check_mode: false
  changed_when: false
  failed_when: false

- name: Install the script
  ansible.builtin.include_tasks: install.yml
  when: _epilog_in_place.rc | default(1) != 0

- name: Remember Slurm's own epilog  # noqa: run-once[task]
  delegate_to: "{{ epilog_scheduler_host }}"
  run_once: true
  when: _epilog_plan.scheduler == 'slurm'
  block:
    - name: Make the record's directory
      ansible.builtin.file:
        path: "{{ _epilog_record | dirname }}"
        state: directory
        owner: root
        mode: "0755"

    - name: Write the record
      ansible.builtin.copy:
        content: "{{ {'version': 1, 'chain': _epilog_plan.chain} | to_json }}\n"
        dest: "{{ _epilog_record }}"
        owner: root
        mode: "0644"

- name: Print the change to the scheduler  # noqa: run-once[task]
  ansible.builtin.debug:
    msg: "{{ [_epilog_introduction] + _epilog_plan.advice }}"
  vars:
    _epilog_introduction: >-
      The scheduler does not run {{ _epilog_script }} yet. Once every node has it, set epilog_configure, or do this:
  run_once: true
  when: _epilog_plan.advice | length > 0 and not epilog_configure | bool

- name: Hook it in, or bring the slurm.conf of nodes that missed the change into line
  ansible.builtin.include_tasks: "{{ 'configure' if _epilog_plan.advice else 'slurm_conf' }}.yml"
  when: epilog_configure | bool and (_epilog_plan.advice | length > 0 or _epilog_plan.scheduler == 'slurm')
