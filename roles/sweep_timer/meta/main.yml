---
galaxy_info:
  author: The jobwarden maintainers
  description: Run jobwarden's sweep from a systemd timer or cron
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
