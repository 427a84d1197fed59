---
- name: See whether the enforcing sweep has a schedule yet
  awx.awx.schedule:
    name: "{{ _awx_sweep }} enforced hosts"
    organization: "{{ awx_organization }}"
    unified_job_template: "{{ _awx_enforcing_sweep }}"
    state: exists
  check_mode: true  # or the module would make one
  changed_when: false
  register: _awx_enforcing_schedule
  when: _awx_enforced_anywhere

# Someone who switched sweeps off must not find them on again under another name. Nothing is written here: a schedule
# that would not change if it were switched off is off already.
- name: Before the first enforcing schedule, see whether a schedule of sweeps was switched off
  awx.awx.schedule:
    name: "{{ _awx_sweep }} {{ item }}"
    organization: "{{ awx_organization }}"
    unified_job_template: "{{ _awx_sweep }}"
    enabled: false
  check_mode: true
  loop: [all hosts, enforced hosts]
  register: _awx_earlier_schedules
  when: _awx_enforced_anywhere and _awx_enforcing_schedule.id is undefined

- name: Schedule the enforcing sweep
  when: _awx_enforced_anywhere
  vars:
    _awx_switched_off: "{{ _awx_earlier_schedules.results | reject('skipped') | reject('changed') | map(attribute='item') | list }}"
  block:
    - name: Schedule the sweep that ends orphans
      awx.awx.schedule:
        name: "{{ _awx_sweep }} enforced hosts"
        organization: "{{ awx_organization }}"
        unified_job_template: "{{ _awx_enforcing_sweep }}"
        rrule: "{{ _awx_rrule }}"
        enabled: "{{ false if _awx_switched_off else omit }}"

    - name: Say that the new schedule is off
      ansible.builtin.debug:
        msg: >-
          The schedule of "{{ _awx_enforcing_sweep }}" starts switched off, as "{{ _awx_sweep }} {{ _awx_switched_off | first }}"
          was. Switch it on in AWX when orphans should be ended.
      when: _awx_switched_off | length > 0

- name: Schedule the sweep that reports, unless every host is enforced
  awx.awx.schedule:
    name: "{{ _awx_sweep }} all hosts"
    organization: "{{ awx_organization }}"
    unified_job_template: "{{ _awx_sweep }}"
    rrule: "{{ _awx_rrule }}"
    state: "{{ 'absent' if _awx_enforced_everywhere and not _awx_limit else 'present' }}"

- name: Remove the schedule with which version 0.1.0 made the reporting template act
  awx.awx.schedule:
    name: "{{ _awx_sweep }} enforced hosts"
    organization: "{{ awx_organization }}"
    unified_job_template: "{{ _awx_sweep }}"
    state: absent
