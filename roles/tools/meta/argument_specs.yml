---
argument_specs:
  main:
    short_description: Install jobwarden and its drop-in commands
    description:
      - Installs one zip application, compiled for the host's Python, with manual pages, shell completion, site settings
        and cluster profiles. Hosts need neither pip nor a network.
    options:
      tools_state:
        description: Whether the tools are installed. By default what P(jobwarden.hpc.role_state#lookup) says.
        type: str
        choices: [present, absent]
      tools_prefix:
        description: Commands go in its C(bin), releases in C(lib/jobwarden), and manuals and completion in C(share).
        type: path
        default: /usr/local
      tools_python:
        description: The absolute path of the host's Python, 3.9 or later. V(auto) finds one, and prefers C(/usr/bin/python3).
        type: str
        default: auto
      tools_install_python:
        description: On a host with no Python 3.9 or later, install one with dnf, zypper or apt-get.
        type: bool
        default: false
      tools_commands:
        description: The drop-in commands to install beside C(jobwarden) and C(jobwarden-logs).
        type: list
        elements: str
        choices: [cdel, pps, ugsubmit, uginfo, ugcancel]
        default: [cdel, ugsubmit, uginfo, ugcancel]
      tools_replace:
        description:
          - Commands, and files such as C(settings.json), that may shadow or displace one that this role did not install.
          - What is displaced is kept as C(NAME.before-jobwarden), and put back when ours is removed.
        type: list
        elements: str
        default: []
      tools_settings:
        description:
          - The contents of C(/etc/jobwarden/settings.json).
          - C(scheduler) defaults to the variable of that name, and C(python) to O(tools_python) if that is a path.
          - The protections that the inventory sets for the host are added, and so is its login group, to C(login_hosts).
        type: dict
        default: {}
      tools_profiles:
        description: Cluster profiles for submission, by name.
        type: dict
        default: {}
