---
_sweep_timer_script: /etc/jobwarden/sweep
_sweep_timer_hosts_file: /etc/jobwarden/sweep.json
_sweep_timer_report: /var/log/jobwarden-sweep.txt
_sweep_timer_unit_dir: /etc/systemd/system
_sweep_timer_triggers: [jobwarden-sweep.timer, jobwarden-pause.path]
_sweep_timer_pause_file: "{{ tools_settings.pause_file | default('/etc/jobwarden/pause') | trim }}"
_sweep_timer_wanted: >-
  {{ 'none' if sweep_timer_state == 'absent' else
     sweep_timer_kind if sweep_timer_kind != 'auto' else
     'systemd' if 'systemd' in _sweep_timer_host.stdout_lines else 'cron' }}
_sweep_timer_has_new_units: "{{ _sweep_timer_written.changes | select('search', _sweep_timer_unit_dir) | list | length > 0 }}"
_sweep_timer_files:
  common:
    - {path: "{{ _sweep_timer_script | dirname }}", state: directory, mode: "0755"}
    - {path: "{{ _sweep_timer_hosts_file }}", content: "{{ _sweep_timer_plan | to_nice_json }}"}
    - {path: "{{ _sweep_timer_script }}", mode: "0700", content: "{{ lookup('ansible.builtin.template', 'sweep.sh.j2') }}"}
  cron:
    - {path: /etc/cron.d/jobwarden-sweep, content: "{{ lookup('ansible.builtin.template', 'cron.j2') }}"}
  systemd:
    - path: "{{ _sweep_timer_unit_dir }}/jobwarden-sweep.service"
      content: "{{ lookup('ansible.builtin.template', 'jobwarden-sweep.service.j2') }}"
    - path: "{{ _sweep_timer_unit_dir }}/jobwarden-sweep.timer"
      content: "{{ lookup('ansible.builtin.template', 'jobwarden-sweep.timer.j2') }}"
    - path: "{{ _sweep_timer_unit_dir }}/jobwarden-pause.service"
      content: "{{ lookup('ansible.builtin.template', 'jobwarden-pause.service.j2') }}"
    - path: "{{ _sweep_timer_unit_dir }}/jobwarden-pause.path"
      content: "{{ lookup('ansible.builtin.template', 'jobwarden-pause.path.j2') }}"
_sweep_timer_unwanted: >-
  {{ (_sweep_timer_files.cron if _sweep_timer_wanted != 'cron' else [])
     + (_sweep_timer_files.systemd if _sweep_timer_wanted != 'systemd' else [])
     + (_sweep_timer_files.common[1:] if _sweep_timer_wanted == 'none' else []) }}
# hostvars lacks a play's variables. One that this host has only from the play is meant for every host.
_sweep_timer_asked: "{{ jobwarden_enforce | default(false) | bool }}"
_sweep_timer_by_play: "{{ _sweep_timer_asked and hostvars[inventory_hostname].jobwarden_enforce is undefined }}"
_sweep_timer_nodes: "{{ groups[sweep_timer_group] | default([]) }}"
_sweep_timer_enforced_entries: >-
  {{ _sweep_timer_enforced
     | zip(_sweep_timer_enforced | map('extract', hostvars) | map(attribute='ansible_host', default=''))
     | map('list') | list }}
_sweep_timer_enforced: >-
  {{ _sweep_timer_nodes
     | zip(_sweep_timer_nodes | map('extract', hostvars) | map(attribute='jobwarden_enforce', default=_sweep_timer_by_play)
           | map('bool'))
     | selectattr(1) | map('first') | list }}
