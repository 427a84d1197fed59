---
_tools_commands: "{{ tools_commands.split(',') if tools_commands is string else tools_commands }}"
# The timer has no inventory, and must not take a person's ssh from a login host for a job's.
_tools_login_group: "{{ groups[jobwarden_login_group] if jobwarden_login_group | default('') else groups.get('login', []) }}"
_tools_login_hosts: >-
  {{ [tools_settings.login_hosts | default([]), _tools_login_group,
      _tools_login_group | map('extract', hostvars, 'ansible_host') | select('defined') | list] | flatten | unique | list }}
_tools_settings: >-
  {{ {'scheduler': jobwarden_scheduler | default(scheduler) | default('auto')}
     | combine({} if tools_python == 'auto' else {'python': tools_python}, tools_settings,
               {'login_hosts': _tools_login_hosts} if _tools_login_group else {}) }}
_tools_by_machine: "{{ query('jobwarden.hpc.protections', *groups.all, by_machine=true) }}"
_tools_machines: "{{ _tools_read_once if _tools_read_once is defined else _tools_by_machine }}"
_tools_protections: >-
  {{ query('jobwarden.hpc.protections', inventory_hostname)
     + _tools_machines | selectattr('hosts', 'contains', inventory_hostname) | list }}
_tools_files: "{{ _tools_settings | jobwarden.hpc.site_files(tools_profiles, _tools_protections) }}"
