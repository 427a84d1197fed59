---
galaxy_info:
  author: The jobwarden maintainers
  description: Declare jobwarden's templates, schedules, workflow and notification in AWX
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
