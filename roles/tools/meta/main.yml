---
galaxy_info:
  author: The jobwarden maintainers
  description: Install jobwarden and its drop-in commands
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
