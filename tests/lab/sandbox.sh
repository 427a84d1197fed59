#!/bin/bash
# A shell on the head of a four-node test cluster, with this checkout's jobwarden. Leaving it ends the cluster.
# lab.sh's settings apply, such as LAB_RELEASE=current.
set -euo pipefail

root=$(readlink -f "$(dirname "$0")/../..")
python_home=$("$root/.venv/bin/python" -c 'import sys; print(sys.base_prefix)')
LAB_STATE=$(mktemp -d)
export LAB_STATE LAB_PATH=$root/.venv/bin LAB_BINDS=$root
[[ $python_home == /usr ]] || LAB_BINDS+=:$python_home
lab=$root/tests/lab/lab.sh

trap '[[ $EUID != 0 ]] || "$lab" down; rm -rf --one-file-system "$LAB_STATE"' EXIT
"$lab" up
cat <<END

This is root on the head of the ${LAB_RELEASE:-classic} cluster. Grid Engine and Slurm both run here. Try:

  sudo -iu alice qsub -cwd -pe loose 4 /srv/bin/job.sh mpich ssh setsid
  ansible-playbook cleanup_job.yml -e job=1 -e scheduler=gridengine

END
"$lab" exec head env -C "$root/playbooks" bash --norc -i || true
