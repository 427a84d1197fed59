---
argument_specs:
  main:
    short_description: Run jobwarden's sweep from a systemd timer or cron
    description:
      - For the head node of a site without AWX. It needs the tools role there, and root's ssh to the nodes.
    options:
      sweep_timer_state:
        description: Whether sweeps are scheduled. By default what P(jobwarden.hpc.role_state#lookup) says.
        type: str
        choices: [present, absent]
      jobwarden_enforce:
        description: Read for each host of O(sweep_timer_group). Sweeps only report on a host until it is true there.
        type: bool
        default: false
      sweep_timer_minutes:
        description: The time between sweeps.
        type: int
        choices: [1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 720, 1440]
        default: 15
      sweep_timer_options:
        description: More arguments for C(jobwarden sweep), one word each.
        type: list
        elements: str
        default: []
      sweep_timer_prometheus:
        description: A file for the metrics, in the directory of node_exporter's textfile collector.
        type: str
        default: ""
      sweep_timer_kind:
        description: V(auto) takes systemd if it is running, and cron otherwise.
        type: str
        choices: [auto, systemd, cron]
        default: auto
      sweep_timer_group:
        description: The inventory group of the hosts that run jobs. By default C(jobwarden_compute_group), or C(compute).
        type: str
      sweep_timer_command:
        description: The installed C(jobwarden). By default the one under C(tools_prefix).
        type: path
      sweep_timer_environment:
        description: Variables that the scheduler's commands need. By default C(scheduler_environment).
        type: dict
