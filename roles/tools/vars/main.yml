---
_tools_installer: "{{ lookup('ansible.builtin.file', role_path ~ '/../../plugins/module_utils/deploy/installer.py') }}"
_tools_implied_settings:
  scheduler: "{{ scheduler | default('auto') }}"
  python: "{{ tools_python }}"
_tools_upload: /run/jobwarden-upload.pyz
_tools_request:
  present: "{{ tools_state == 'present' }}"
  prefix: "{{ tools_prefix }}"
  python: "{{ tools_python }}"
  digest: "{{ _tools_zipapp.sha256 }}"
  upload: "{{ _tools_upload }}"
  commands: "{{ (['jobwarden', 'jobwarden-logs'] + tools_commands) | unique }}"
  replace: "{{ tools_replace }}"
  files: "{{ _tools_implied_settings | combine(tools_settings) | jobwarden.hpc.site_files(tools_profiles) }}"
  record: /etc/jobwarden/installed.json
_tools_answer: "{{ _tools_plan.stdout | from_json }}"
