---
all:
  vars:
    ansible_python_interpreter: /usr/bin/python3
    ansible_pipelining: true
    scheduler: slurm
compute:
  hosts:
    node1:
