---
argument_specs:
  main:
    short_description: Set up jobwarden's audit and submission logs
    description:
      - Makes a place where root's and users' cleanups and submissions are recorded, with rotation and optional syslog.
    options:
      logs_state:
        description: V(absent) keeps the logs themselves. By default what P(jobwarden.hpc.role_state#lookup) says.
        type: str
        choices: [present, absent]
      logs_dir:
        description: A directory for these logs alone. Its path must contain C(jobwarden).
        type: path
        default: /var/log/jobwarden
      logs_shared:
        description: O(logs_dir) is on a shared file system, and exists. Each host gets a directory in it.
        type: bool
        default: false
      logs_keep_months:
        description: How many months of entries are kept.
        type: int
        default: 12
      logs_syslog:
        description: Also send each entry to syslog, as C(authpriv.info).
        type: bool
        default: false
      logs_syslog_socket:
        description: Where syslog listens.
        type: path
        default: /dev/log
