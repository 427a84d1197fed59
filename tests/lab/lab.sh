#!/bin/bash
# A throw-away Grid Engine and Slurm cluster made of Linux namespaces. Run as root.
#
#   lab.sh up [N]                       head and node1..nodeN (default 4)
#   lab.sh exec [-u USER] NODE CMD...   run CMD on NODE (users: root, alice, bob, and carol, who may sudo)
#   lab.sh status                       each node, and this machine's pid for its pid 1
#   lab.sh down                         end the cluster; its logs stay until the next `up`
#
#   LAB_STATE       state directory, one for each cluster (required)
#   LAB_BINDS       colon-separated directories to show, read-only, at the same path on every node
#   LAB_PATH        colon-separated directories to put first on every node's PATH
#   LAB_SCHEDULERS  which parts to start (default "gridengine slurm"); "slurm accounting" adds Slurm's database
#   LAB_PROCTRACK   linuxproc (default), pgid or cgroup (needs a version 1 freezer)
#   LAB_SHEPHERD    debian (default; ps shows "sge_shepherd -bg") or upstream ("sge_shepherd-JOB -bg")
#
# /home and /srv are shared by all nodes. The network and its names exist only inside the cluster.
set -euo pipefail

SELF=$(readlink -f "$0")
HERE=${SELF%/*}
SYSTEM_PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
NET=10.77.0
USERS=(alice bob carol)

die() { echo "lab: $*" >&2; exit 1; }

case ${1:-} in up | down | status | exec | _init) ;; *) sed -n '2,16s/^# \?//p' "$SELF"; exit 2 ;; esac
[[ $EUID == 0 ]] || die "needs root"
S=$(readlink -m "${LAB_STATE:?name a state directory}")
PROCTRACK=${LAB_PROCTRACK:-linuxproc}
SCHEDULERS=${LAB_SCHEDULERS-gridengine slurm}
read -r ID _ < <(printf %s "$S" | cksum)
ID=lab$ID
FREEZER=/sys/fs/cgroup/freezer/$ID

for part in "$HERE"/parts/*.sh; do source "$part"; done

wait_for() { # SECONDS WHAT CMD...
    local end=$((SECONDS + $1)) what=$2
    shift 2
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < end)) || die "timed out waiting for $what (logs: $S/log)"
        sleep 0.1
    done
}

build_programs() {
    local mpi
    install -m 755 "$HERE/job.sh" "$S/srv/bin"
    for mpi in openmpi mpich lam; do
        env PATH=$SYSTEM_PATH "mpicc.$mpi" -o "$S/srv/bin/rank.$mpi" "$HERE/rank.c"
    done
}

up() {
    local n=${1:-4} i host scheduler nodes=() started=()
    [[ $n =~ ^[1-9][0-9]*$ ]] && ((n <= 240)) || die "N must be 1 to 240"
    [[ $PROCTRACK =~ ^(linuxproc|pgid|cgroup)$ ]] || die "LAB_PROCTRACK must be linuxproc, pgid or cgroup"
    [[ $PROCTRACK != cgroup || -f ${FREEZER%/*}/tasks ]] || die "this machine has no version 1 freezer"
    [[ -z $(status) ]] || die "already up in $S"
    "$HERE/install.sh"
    if [[ -f $S/.lab ]]; then
        rm -rf --one-file-system "$S"
    elif [[ -n $(ls -A "$S" 2>/dev/null) ]]; then
        die "$S is not empty and is not a lab's state directory"
    fi
    umask 022
    mkdir -p "$S"/{pid,log,node,srv/bin,sge/common,etc}
    touch "$S/.lab"
    echo "/srv/bin:${LAB_PATH:+$LAB_PATH:}$SYSTEM_PATH" >"$S/path"
    trap '[[ $? == 0 ]] || { echo "lab: up failed, see $S/log" >&2; down; }' EXIT
    for ((i = 1; i <= n; i++)); do nodes+=("node$i"); done

    build_programs >"$S/log/programs" 2>&1 &
    started+=($!)
    configure_accounts head "${nodes[@]}"
    for scheduler in $SCHEDULERS; do "configure_$scheduler" "$n"; done
    start_hosts head "${nodes[@]}"
    for host in head "${nodes[@]}"; do on "$host" /usr/sbin/sshd -E /var/log/sshd.log; done </dev/null
    for scheduler in $SCHEDULERS; do
        "start_$scheduler" "${nodes[@]}" </dev/null >"$S/log/$scheduler" 2>&1 &
        started+=($!)
    done
    for i in "${started[@]}"; do wait "$i"; done
    echo "up: head and node1 to node$n (${SECONDS} s)"
}

case $1 in
    up) up "${@:2}" ;;
    exec) (($# >= 3)) || die "usage: exec [-u USER] NODE CMD..."; on "${@:2}" ;;
    _init) init_host "$2" ;;
    *) "$1" ;;
esac
