---
tools_state: "{{ lookup('jobwarden.hpc.role_state') }}"
tools_prefix: /usr/local
tools_python: auto
tools_install_python: false
tools_commands: [cdel, ugsubmit, uginfo, ugcancel]
tools_replace: []
tools_settings: {}
tools_profiles: {}
