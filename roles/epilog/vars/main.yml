---
_epilog_plan: "{{ _epilog_asked.plan }}"
_epilog_script: "{{ _epilog_plan.script }}"
_epilog_files:
  - {path: "{{ _epilog_script | dirname }}", state: directory, mode: "0755"}
  - {path: "{{ _epilog_script }}", mode: "0755", content: "{{ lookup('ansible.builtin.template', 'epilog.sh.j2') }}"}
_epilog_python: "{{ tools_python | default('auto') }}"
_epilog_head_python: "{{ hostvars[epilog_scheduler_host].tools_python | default('auto') }}"
