---
galaxy_info:
  author: The jobwarden maintainers
  description: Set up jobwarden's audit and submission logs
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
