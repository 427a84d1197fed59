---
- name: Schedule the sweep of all hosts, which acts only if its template does
  awx.awx.schedule:
    name: "{{ _awx_sweep }} all hosts"
    organization: "{{ awx_organization }}"
    unified_job_template: "{{ _awx_sweep }}"
    rrule: "{{ _awx_rrule }}"

- name: Schedule a sweep that acts, while only some hosts are enforced
  awx.awx.schedule:
    name: "{{ _awx_sweep }} enforced hosts"
    organization: "{{ awx_organization }}"
    unified_job_template: "{{ _awx_sweep }}"
    rrule: "{{ _awx_rrule }}"
    job_type: run
    limit: "{{ _awx_enforced_nodes | join(',') }}"
    job_slice_count: 1  # a slice with no host within the limit would fail
    # To AWX an empty limit means every host.
    state: "{{ 'present' if _awx_enforced_nodes and not _awx_enforced_everywhere else 'absent' }}"
