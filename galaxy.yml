---
namespace: jobwarden
name: hpc
version: 0.2.0
readme: README.md
authors:
  - The jobwarden maintainers
description: Delete batch jobs and end every MPI process that they left on any host
license:
  - GPL-3.0-or-later
tags:
  - infrastructure
  - linux
  - tools
  - hpc
  - slurm
  - gridengine
  - mpi
# Galaxy requires an address. This one is reserved for examples: set the real one before publishing.
repository: https://example.org/jobwarden
build_ignore:
  - .*
  - "*/__pycache__"
  - Makefile
  - benchmarks
  - context
  - dist
  - execution-environment.yml
  - extensions/molecule
  - playbooks/collections
  - pyproject.toml
  - tests
