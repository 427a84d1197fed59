#!/bin/bash
# A throw-away Grid Engine and Slurm cluster made of Linux namespaces. Run as root.
#
#   lab.sh up [N]                       head and node1..nodeN (default 4)
#   lab.sh exec [-u USER] NODE CMD...   run CMD on NODE (users: root, alice, bob, and carol, who may sudo)
#   lab.sh status                       each node, and this machine's pid for its pid 1
#   lab.sh down                         end the cluster; its logs stay until the next `up`
#
#   LAB_STATE       state directory, one for each cluster (required)
#   LAB_RELEASE     classic (default): this machine's own programs, with no systemd and no PAM
#                   current: Debian 13, with systemd as pid 1 and PAM
#   LAB_BINDS       colon-separated directories to show, read-only, at the same path on every node
#   LAB_PATH        colon-separated directories to put first on every node's PATH
#   LAB_SCHEDULERS  which files of parts/ to start (default "gridengine slurm"); "slurm accounting" adds Slurm's database
#   LAB_PROCTRACK   linuxproc (classic's default), pgid, or cgroup (current's default; classic needs a version 1 freezer)
#   LAB_CONFIGLESS  yes (current's default): only the head has a slurm.conf; or no
#   LAB_SHEPHERD    debian (default; ps shows "sge_shepherd -bg") or upstream ("sge_shepherd-JOB -bg")
#   LAB_PAM         on current nodes: systemd (default, as Debian has it), adopt (pam_slurm_adopt instead), or both
#   LAB_PATIENCE    how many times longer to wait for everything (default 1; guest.sh sets 10)
#
# /home and /srv are shared by all nodes. The network and its names exist only inside the cluster.
set -euo pipefail

SELF=$(readlink -f "$0")
HERE=${SELF%/*}
SYSTEM_PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
NET=10.77.0
USERS=(alice bob carol)

die() { echo "lab: $*" >&2; exit 1; }

case ${1:-} in up | down | status | exec | _init) ;; *) sed -n '2,/^set/s/^# \?//p' "$SELF"; exit 2 ;; esac
[[ $EUID == 0 ]] || die "needs root"
S=$(readlink -m "${LAB_STATE:?name a state directory}")
[[ $1 == up || ! -f $S/settings ]] || source "$S/settings" # as they were at `up`
LAB_RELEASE=${LAB_RELEASE:-classic}
[[ -f $HERE/releases/$LAB_RELEASE.sh ]] || die "LAB_RELEASE must be classic or current"
SCHEDULERS=${LAB_SCHEDULERS-gridengine slurm}
read -r ID _ < <(printf %s "$S" | cksum)
ID=lab$ID

for part in "$HERE"/parts/*.sh "$HERE/releases/$LAB_RELEASE.sh"; do source "$part"; done

wait_for() { # SECONDS WHAT CMD...
    local end=$((SECONDS + $1 * ${LAB_PATIENCE:-1})) what=$2
    shift 2
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < end)) || die "timed out waiting for $what (logs: $S/log)"
        sleep "${LAB_PATIENCE:-1}e-1"
    done
}

build_programs() {
    install -m 755 "$HERE"/{job.sh,workloads.sh,worker,foreground} "$S/srv/bin"
    install -D -m 644 -t "$S/srv/src" "$HERE"/{rank,odd}.c
    on head env PATH=$SYSTEM_PATH sh -ec 'cd /srv/bin
        for mpi in openmpi mpich lam; do mpicc.$mpi -o rank.$mpi ../src/rank.c; done
        gcc -pthread -o odd ../src/odd.c
        install -m 4755 odd odd-setuid'
}

check_settings() { # N
    local part
    [[ $1 =~ ^[1-9][0-9]*$ ]] && (($1 <= 240)) || die "N must be 1 to 240"
    [[ $LAB_PROCTRACK =~ ^(linuxproc|pgid|cgroup)$ ]] || die "LAB_PROCTRACK must be linuxproc, pgid or cgroup"
    [[ $LAB_CONFIGLESS =~ ^(yes|no)$ ]] || die "LAB_CONFIGLESS must be yes or no"
    for part in $SCHEDULERS; do declare -F "start_$part" >/dev/null || die "LAB_SCHEDULERS: there is no part $part"; done
    check_release
}

make_state_directory() {
    if [[ -f $S/.lab ]]; then
        rm -rf --one-file-system "$S"
    elif [[ -n $(ls -A "$S" 2>/dev/null) ]]; then
        die "$S is not empty and is not a lab's state directory"
    fi
    mkdir -p "$S"/{pid,log,node,srv/bin,sge/common,etc}
    touch "$S/.lab"
    echo "/srv/bin:${LAB_PATH:+$LAB_PATH:}$SYSTEM_PATH" >"$S/path"
    cgroups_to_enter >"$S/cgroups"
    declare -p BASE "${!LAB_@}" >"$S/settings"
}

up() {
    local n=${1:-4} i host scheduler nodes=() started=()
    check_settings "$n"
    [[ -z $(status) ]] || die "already up in $S"
    BASE=$(obtain_base)
    umask 022
    make_state_directory
    trap '[[ $? == 0 ]] || { echo "lab: up failed, see $S/log" >&2; down; }' EXIT
    for ((i = 1; i <= n; i++)); do nodes+=("node$i"); done
    for host in head "${nodes[@]}"; do mkdir -p "$S/node/$host"/{etc,spool,log}; done

    configure_accounts head "${nodes[@]}"
    configure_release "${nodes[@]}"
    for scheduler in $SCHEDULERS; do "configure_$scheduler" "$n"; done
    start_hosts head "${nodes[@]}"
    for host in head "${nodes[@]}"; do start_services "$host"; done </dev/null
    build_programs </dev/null >"$S/log/programs" 2>&1 &
    started+=($!)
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
