#!/bin/bash
# Start a job that leaks processes, on the `local` scheduler, and clean it up with the real playbook.
set -euo pipefail

root=$(readlink -f "$(dirname "$0")/../..")
export PATH=$root/.venv/bin:$PATH

# In a pid namespace of its own, the demo can see and signal nothing else on this machine.
if [[ ${1:-} != --inside ]]; then
    isolate=(unshare --pid --fork --mount-proc --kill-child)
    [[ $EUID == 0 ]] || isolate+=(--user --map-current-user)
    if "${isolate[@]}" true 2>/dev/null; then
        exec "${isolate[@]}" bash -c '"$0" --inside; exit' "$0"
    fi
    echo "This machine gives no pid namespace. The demo still ends only the processes of the job that it starts."
fi
if [[ $EUID == 0 && ${1:-} == --inside ]]; then # keep root's survey and log off this machine's disk
    mount -t tmpfs tmpfs /var/lib
    mount -t tmpfs tmpfs /var/log
fi

say() { printf '\n== %s\n\n' "$*"; }
show() { ps -U "$EUID" -o pid,ppid,stat,args | awk 'NR == 1 || $4 ~ /^demo-/'; }
count() { show | tail -n +2 | wc -l; }

job=$(python - "$root/tests/demo/leaky-job.sh" <<'END'
import os, sys
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers import local
print(local.start("demo", ["bash", sys.argv[1]], os.devnull))
END
)
for _ in {1..200}; do (($(count) < 4)) || break; sleep 0.05; done
say "Job $job is running. Three of its processes have left its process group, so a plain delete would miss them:"
show
(($(count) == 4))

say "ansible-playbook cleanup_job.yml -e job=$job -e scheduler=local"
cd "$root/playbooks"
ANSIBLE_LOCALHOST_WARNING=false ANSIBLE_INVENTORY_UNPARSED_WARNING=false \
    ansible-playbook cleanup_job.yml -e "job=$job" -e scheduler=local -e grace=1 </dev/null 2>&1 | cat

say "What is left:"
show
(($(count) == 0))
echo "(nothing)"
