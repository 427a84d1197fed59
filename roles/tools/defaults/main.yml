---
tools_state: "{{ state | default('present') }}"
tools_prefix: /usr/local
tools_python: /usr/bin/python3
tools_commands: [cdel, ugsubmit, uginfo, ugcancel]
tools_replace: []
tools_settings: {}
tools_profiles: {}
