---
galaxy_info:
  author: The jobwarden maintainers
  description: End each job's leftovers from the scheduler's epilog
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
