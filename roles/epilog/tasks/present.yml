---
- name: Look for jobwarden
  ansible.builtin.stat:
    path: "{{ epilog_command }}"
    follow: true
    get_checksum: false
    get_mime: false
    get_attributes: false
  register: _epilog_installed

- name: Stop if the script could not do its work
  ansible.builtin.fail:
    msg: >-
      {{ 'epilog_grace cannot be negative, and epilog_time_limit must be longer.' if _epilog_installed.stat.exists
         else epilog_command ~ ' is not installed. Apply the role jobwarden.hpc.tools first.' }}
  when: >-
    not (_epilog_installed.stat.exists or ansible_check_mode)
    or not 0 <= epilog_grace | float < epilog_time_limit | int

- name: Make the script's directory
  ansible.builtin.file:
    path: "{{ _epilog_script | dirname }}"
    state: directory
    owner: root
    mode: "0755"

- name: Write the script
  ansible.builtin.import_tasks: script.yml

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

- name: Bring the slurm.conf of nodes that missed the change into line
  ansible.builtin.include_tasks: slurm_conf.yml
  when: _epilog_plan.advice | length == 0 and epilog_configure | bool and _epilog_plan.scheduler == 'slurm'

- name: Hook it in
  ansible.builtin.include_tasks: configure.yml
  when: _epilog_plan.advice | length > 0 and epilog_configure | bool
