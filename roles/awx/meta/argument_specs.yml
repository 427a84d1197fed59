---
argument_specs:
  main:
    short_description: Declare jobwarden's templates, schedules, workflow and notification in AWX
    description:
      - It needs the collection C(awx.awx), which reads AWX's address and token from E(CONTROLLER_HOST) and
        E(CONTROLLER_OAUTH_TOKEN).
      - The organization, project, inventory, credentials and execution environment must be in AWX already.
    options:
      awx_state:
        description: Whether the templates and schedules exist. By default what P(jobwarden.hpc.role_state#lookup) says.
        type: str
        choices: [present, absent]
      jobwarden_enforce:
        description:
          - There is no template or schedule that ends orphans until it is true.
          - It is read for each host of this run's group C(compute), or of the one that C(jobwarden_compute_group) names.
        type: bool
        default: false
      awx_organization:
        description: The organization that has the project.
        type: str
        default: Default
      awx_project:
        description: The project that holds the playbooks.
        type: str
        default: jobwarden
      awx_playbook_dir:
        description: Where the playbooks are in the project.
        type: str
        default: playbooks
      awx_inventory:
        description: AWX's inventory of the cluster.
        type: str
        required: true
      awx_credentials:
        description: The templates' credentials. One should be a machine credential for the head and the nodes.
        type: list
        elements: str
        default: []
      awx_execution_environment:
        description: The templates' execution environment. If it is empty, the role leaves the choice to AWX.
        type: str
        default: ""
      awx_become:
        description: Whether the templates become root.
        type: bool
        default: true
      awx_prefix:
        description: The start of each name in AWX. Give each cluster its own.
        type: str
        default: jobwarden
      awx_scheduler_host:
        description:
          - The host that runs the scheduler's commands. Slicing needs it, since most slices lack the head.
          - By default C(scheduler_host), or else the first host of this run's group C(head).
        type: str
      awx_variables:
        description: Playbook variables for every template, such as C(scheduler) and C(scheduler_environment).
        type: dict
        default: {}
      awx_sweep_variables:
        description: Playbook variables for the sweep alone, such as C(min_age) and C(exempt_commands).
        type: dict
        default: {}
      awx_sweep_minutes:
        description: The time between sweeps.
        type: int
        choices: [5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 720, 1440]
        default: 15
      awx_sweep_slices:
        description: Into how many jobs AWX splits each sweep.
        type: int
        default: 1
      awx_self_service:
        description: Add a template with which an AWX user cleans up only the jobs of the cluster account of her name.
        type: bool
        default: false
      awx_approval:
        description: Add a workflow that checks a cleanup, waits for an approval, and then runs it.
        type: bool
        default: false
      awx_approval_minutes:
        description: How long the workflow waits for its approval before it gives up.
        type: int
        default: 60
      awx_notification:
        description:
          - Add a notification that gives the reason when a job fails or a report-only sweep finds orphans, and that
            asks for the workflow's approval.
          - C(type) and C(configuration) are AWX's, as in M(awx.awx.notification_template).
          - C(beside) lists the names of other notifications to keep on the templates' failures and on the approval.
        type: dict
        default: {}
