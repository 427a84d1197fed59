---
_epilog_record: /etc/jobwarden/epilog-chain.json
_epilog_request:
  scheduler: "{{ epilog_scheduler }}"
  present: "{{ epilog_state == 'present' }}"
  # On the node's own disk, wherever the tools are: a script that is missing takes the node out of service.
  script: /etc/jobwarden/epilog
  record: "{{ _epilog_record }}"
  hosts: "{{ ansible_play_batch + epilog_ignore_hosts }}"
_epilog_plan: "{{ _epilog_asked.stdout | from_json }}"
_epilog_script: "{{ _epilog_plan.script }}"
