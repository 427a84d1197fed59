---
argument_specs:
  main:
    short_description: End each job's leftovers from the scheduler's epilog
    description:
      - For the compute nodes of Slurm, Grid Engine, PBS Pro and Torque. It needs the tools role there.
      - It installs the script and prints the change to the scheduler, which it makes only with O(epilog_configure).
    options:
      epilog_state:
        description: Whether the epilog is installed. By default what P(jobwarden.hpc.role_state#lookup) says.
        type: str
        choices: [present, absent]
      jobwarden_enforce:
        description: The epilog only logs what it would end on a host until this is true there.
        type: bool
        default: false
      epilog_configure:
        description: Change the scheduler's configuration. Every one of its hosts must be in the play.
        type: bool
        default: false
      epilog_ignore_hosts:
        description: Hosts that O(epilog_configure) may do without. Deploy to each before it runs jobs again.
        type: list
        elements: str
        default: []
      epilog_chain:
        description:
          - For Slurm, the epilog to run after ours, as a path or a pattern; empty for none.
          - By default none from Slurm 24.05, where ours gets a line of its own, and before that the one that Slurm had.
        type: str
      epilog_scheduler:
        description: By default the site's setting, or the variable C(scheduler), or the one that is installed.
        type: str
        choices: [auto, gridengine, slurm, pbs, torque, moab, loadleveler, lsf, local]
      epilog_scheduler_host:
        description: Where the scheduler's commands run. By default C(scheduler_host), or the first of the head's group.
        type: str
      epilog_grace:
        description: Seconds from TERM to KILL.
        type: float
        default: 2
      epilog_time_limit:
        description: Seconds, on top of Slurm's C(KillWait), after which our part is abandoned. At most half of Slurm's own limit.
        type: int
        default: 20
      epilog_command:
        description: The installed C(jobwarden). By default the one under C(tools_prefix).
        type: path
      epilog_environment:
        description: Variables that the scheduler's commands need. By default C(scheduler_environment).
        type: dict
