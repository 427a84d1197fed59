---
# On the node's own disk, wherever the tools are: a script that is missing takes the node out of service.
_epilog_script: /etc/jobwarden/epilog
_epilog_record: /etc/jobwarden/epilog-chain.json
_epilog_request:
  scheduler: "{{ epilog_scheduler }}"
  present: "{{ epilog_state == 'present' }}"
  script: "{{ _epilog_script }}"
  record: "{{ _epilog_record }}"
  hosts: "{{ ansible_play_batch }}"
_epilog_plan: "{{ _epilog_asked.stdout | from_json }}"
