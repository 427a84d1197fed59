---
_tools_commands: "{{ tools_commands.split(',') if tools_commands is string else tools_commands }}"
_tools_settings: >-
  {{ {'scheduler': jobwarden_scheduler | default(scheduler) | default('auto')}
     | combine({} if tools_python == 'auto' else {'python': tools_python}, tools_settings) }}
_tools_files: >-
  {{ _tools_settings
     | jobwarden.hpc.site_files(tools_profiles, query('jobwarden.hpc.protections', inventory_hostname)) }}
