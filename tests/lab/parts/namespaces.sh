# Hosts: each is a set of namespaces. Its programs and its pid 1 are those of a file in releases/.

FREEZER=/sys/fs/cgroup/freezer/$ID
UNIFIED=$(findmnt -nft cgroup2 -o TARGET) || true
CGROUP=$UNIFIED/$ID

# Not by its mount point, which a host's own /sys hides.
has_freezer() { [[ $(</proc/self/cgroup) == *:freezer:* ]]; }

# Slurm's version 2 plugin will not start on a machine that has any version 1 hierarchy.
uses_freezer() { [[ $LAB_PROCTRACK == cgroup ]] && has_freezer; }

start_time() {
    local stat
    { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 1
    set -- ${stat##*) }
    echo "${20}"
}

pid_of() { # This machine's pid for HOST's pid 1; fails unless it is still the very process that we started.
    local pid born boot
    [[ -f $S/pid/$1 ]] && read -r pid born boot <"$S/pid/$1" || return 1
    [[ $boot == "$(</proc/sys/kernel/random/boot_id)" && $(start_time "$pid") == "$born" ]] && echo "$pid"
}

is_gone() { ! pid_of "$1"; }

on() ( # [-u USER] HOST CMD...
    user=root
    [[ $1 == -u ]] && { user=$2; shift 2; }
    pid=$(pid_of "$1") || die "$1 is not up"
    [[ -d $S/home/$user ]] || die "there is no user $user"
    while read -r cgroup; do # or the command's cgroup would read as /../..
        echo 0 >"${cgroup/'{host}'/$1}/cgroup.procs"
    done <"$S/cgroups"
    shift
    exec nsenter -t "$pid" -p -m -u -n -i -C setpriv --reuid "$user" --regid "$user" --init-groups \
        env --default-signal -i -C "/home/$user" PATH="$(<"$S/path")" HOME="/home/$user" USER="$user" \
        LOGNAME="$user" SHELL=/bin/bash LANG=C.UTF-8 TERM="${TERM:-dumb}" "$@"
)

net() { nsenter -t "$(pid_of "$1")" -n ip "${@:2}"; }

is_open() { [[ $(stat -c %A "$1") == *[xt] ]]; }

show_binds() { # HOST ROOT, with `held` mapping each directory to a descriptor
    local directory parent layer
    for directory in "${!held[@]}"; do # The lab's users must get through parents such as /root.
        parent=$directory
        while parent=${parent%/*} && [[ -n $parent ]]; do
            if [[ -d $2$parent ]] && ! is_open "$2$parent"; then mount -t tmpfs -o mode=755 tmpfs "$2$parent"; fi
        done
    done
    for directory in "${!held[@]}"; do
        mkdir -p "$2$directory"
        if is_open "/proc/self/fd/${held[$directory]}/."; then
            mount -c --bind "/proc/self/fd/${held[$directory]}" "$2$directory"
            mount -o remount,bind,ro "$2$directory"
        else # an overlay's root has the mode of its top layer
            layer=node/$1/open
            mkdir -p "$layer"
            mount -t overlay overlay -o "lowerdir=$layer:/proc/self/fd/${held[$directory]}" "$2$directory"
        fi
    done
}

mount_host() { # HOST ROOT. ROOT is where the host's / is for now, and is empty if that is /.
    local root=$2 directory fd
    local -A held=()
    # Hold what we need by descriptor or relative path: its full path may vanish under the mounts below.
    for directory in ${LAB_BINDS:+${LAB_BINDS//:/ }}; do exec {fd}<"$directory"; held[$directory]=$fd; done
    for directory in /etc /usr/local /var/lib; do # what a host installs or stores stays on that host
        local layers=node/$1/layers$directory lower=$BASE$directory
        [[ $directory != /etc ]] || lower=node/$1/etc:etc:$lower
        mkdir -p "$layers"/{upper,work}
        mount -t overlay overlay -o "lowerdir=$lower,upperdir=$layers/upper,workdir=$layers/work" "$root$directory"
    done
    mount -c --bind home "$root/home"
    mount -c --bind srv "$root/srv"
    mount -c --bind sge "$root/var/lib/gridengine/default"
    mount -c --bind "node/$1/spool" "$root/var/spool"
    mount -c --bind "node/$1/log" "$root/var/log"
    for directory in /tmp /var/tmp /dev/shm; do mount -t tmpfs -o mode=1777 tmpfs "$root$directory"; done
    mount -t tmpfs -o mode=755 tmpfs "$root/run"
    mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts "$root/dev/pts"
    show_binds "$1" "$root"
    for fd in "${held[@]}"; do exec {fd}<&-; done
}

report_ready() { # By descriptor, since the state directory is out of the host's sight by now.
    echo ready >&7
    exec 7>&-
}

init_host() { # Runs as pid 1 of fresh namespaces, then becomes the release's init.
    local pid
    [[ $$ == 1 ]] || die "_init is internal"
    read -r pid _ </proc/self/stat # still this machine's /proc, so this is our pid outside
    echo "$pid $(start_time "$pid") $(</proc/sys/kernel/random/boot_id)" >"$S/pid/$1"
    cd "$S"
    exec 7>"pid/$1.ready"
    mount -t proc proc /proc
    hostname "$1"
    ip link set lo up
    [[ $1 == switch ]] || become_init "$1"
    report_ready
    exec sleep infinity
}

boot() ( # HOST
    local cgroup=
    if uses_freezer; then mkdir -p "$FREEZER/$1" && echo 0 >"$FREEZER/$1/cgroup.procs"; fi
    if [[ $LAB_RELEASE == current ]]; then cgroup=$CGROUP/$1 && mkdir -p "$cgroup/lab"; fi
    # `unshare` itself stays behind, and must not be in a cgroup that systemd will give children.
    exec env -i PATH=$SYSTEM_PATH LAB_STATE="$S" setsid -f unshare --fork --pid --mount --uts --net --ipc \
        sh -ec '[ -z "$1" ] || echo 0 >"$1/cgroup.procs"; shift; exec unshare --cgroup "$@"' - "$cgroup" \
        bash "$SELF" _init "$1" </dev/null >"$S/log/$1.init" 2>&1
)

start_hosts() { # HOST...
    local host i=10
    for host in switch "$@"; do boot "$host"; done
    for host in switch "$@"; do wait_for 120 "$host" test -s "$S/pid/$host.ready"; done
    net switch link add br0 up type bridge
    for host in "$@"; do
        net switch link add "v$i" up master br0 type veth peer name eth0 netns "$(pid_of "$host")"
        net "$host" addr add "$NET.$i/24" dev eth0
        net "$host" link set eth0 up
        i=$((i + 1))
    done
}

status() {
    local file pid
    for file in "$S"/pid/*; do
        if [[ $file != *.ready ]] && pid=$(pid_of "${file##*/}"); then echo "${file##*/} $pid"; fi
    done
}

down() { # The kernel ends every process of a pid namespace whose pid 1 dies.
    local list host pid
    list=$(status)
    while read -r host pid; do [[ -z $host ]] || kill -KILL "$pid"; done <<<"$list"
    while read -r host pid; do [[ -z $host ]] || wait_for 60 "$host to end" is_gone "$host"; done <<<"$list"
    for list in "$FREEZER" ${UNIFIED:+"$CGROUP"}; do
        if [[ -d $list ]]; then wait_for 20 "cgroup removal" find "$list" -depth -type d -delete; fi
    done
}
