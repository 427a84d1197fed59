---
# An image for AWX: make dist && ansible-builder build --tag jobwarden-ee
version: 3
images:
  base_image:
    name: docker.io/library/almalinux:9
dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core>=2.16
  ansible_runner:
    package_pip: ansible-runner
  galaxy:
    collections:
      - name: /tmp/jobwarden-hpc.tar.gz
        type: file
additional_build_files:
  - src: dist/jobwarden-hpc-*.tar.gz
    dest: dist
additional_build_steps:
  prepend_galaxy:
    - COPY _build/dist/jobwarden-hpc-*.tar.gz /tmp/jobwarden-hpc.tar.gz
