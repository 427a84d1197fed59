# Hosts: each is a set of namespaces with tini as its pid 1.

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

on() { # [-u USER] HOST CMD...
    local user=root pid
    [[ $1 == -u ]] && { user=$2; shift 2; }
    pid=$(pid_of "$1") || die "$1 is not up"
    [[ -d $S/home/$user ]] || die "there is no user $user"
    shift
    nsenter -t "$pid" -p -m -u -n -i -C setpriv --reuid "$user" --regid "$user" --init-groups \
        env --default-signal -i -C "/home/$user" PATH="$(<"$S/path")" HOME="/home/$user" USER="$user" \
        LOGNAME="$user" SHELL=/bin/bash LANG=C.UTF-8 TERM="${TERM:-dumb}" "$@"
}

net() { nsenter -t "$(pid_of "$1")" -n ip "${@:2}"; }

is_open() { [[ $(stat -c %A "$1") == *[xt] ]]; }

show_binds() { # HOST, with `held` mapping each directory to a descriptor
    local directory parent layer
    for directory in "${!held[@]}"; do # The lab's users must get through parents such as /root.
        parent=$directory
        while parent=${parent%/*} && [[ -n $parent ]]; do
            if [[ -d $parent ]] && ! is_open "$parent"; then mount -t tmpfs -o mode=755 tmpfs "$parent"; fi
        done
    done
    for directory in "${!held[@]}"; do
        mkdir -p "$directory"
        if is_open "/proc/self/fd/${held[$directory]}/."; then
            mount -c --bind "/proc/self/fd/${held[$directory]}" "$directory"
            mount -o remount,bind,ro "$directory"
        else # an overlay's root has the mode of its top layer
            layer=node/$1/open
            mkdir -p "$layer"
            mount -t overlay overlay -o "lowerdir=$layer:/proc/self/fd/${held[$directory]}" "$directory"
        fi
    done
}

mount_host() { # HOST
    local directory fd
    local -A held=()
    mount -t sysfs sysfs /sys
    if [[ $PROCTRACK == cgroup ]]; then
        mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
        mkdir /sys/fs/cgroup/freezer
        mount -t cgroup -o freezer cgroup /sys/fs/cgroup/freezer
    fi
    # Hold what we need by descriptor or relative path: its full path may vanish under the mounts below.
    for directory in ${LAB_BINDS:+${LAB_BINDS//:/ }}; do exec {fd}<"$directory"; held[$directory]=$fd; done
    mkdir -p "node/$1"/{spool,log}
    for directory in /etc /usr/local /var/lib; do # what a host installs or stores stays on that host
        local layers=node/$1/layers$directory lower=$directory
        [[ $directory != /etc ]] || lower=etc:/etc
        mkdir -p "$layers"/{upper,work}
        mount -t overlay overlay -o "lowerdir=$lower,upperdir=$layers/upper,workdir=$layers/work" "$directory"
    done
    mount -c --bind home /home
    mount -c --bind srv /srv
    mount -c --bind sge /var/lib/gridengine/default
    mount -c --bind "node/$1/spool" /var/spool
    mount -c --bind "node/$1/log" /var/log
    for directory in /tmp /var/tmp /dev/shm; do mount -t tmpfs -o mode=1777 tmpfs $directory; done
    mount -t tmpfs -o mode=755 tmpfs /run
    mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts /dev/pts
    mount --bind /dev/pts/ptmx /dev/ptmx
    show_binds "$1"
    for fd in "${held[@]}"; do exec {fd}<&-; done
    rm -rf /etc/jobwarden /var/lib/jobwarden # this machine's own, if it has any; only the overlay changes
    mkdir /run/sshd
}

init_host() { # Runs as pid 1 of fresh namespaces, then becomes tini.
    local pid
    [[ $$ == 1 ]] || die "_init is internal"
    read -r pid _ </proc/self/stat # still this machine's /proc, so this is our pid outside
    echo "$pid $(start_time "$pid") $(</proc/sys/kernel/random/boot_id)" >"$S/pid/$1"
    cd "$S"
    mount -t proc proc /proc
    hostname "$1"
    ip link set lo up
    [[ $1 == switch ]] || mount_host "$1"
    touch "pid/$1.ready"
    cd /
    exec env -i PATH=$SYSTEM_PATH tini -- sleep infinity
}

boot() { # HOST
    (
        if [[ $PROCTRACK == cgroup && $1 != switch ]]; then
            mkdir -p "$FREEZER/$1"
            echo $BASHPID >"$FREEZER/$1/cgroup.procs"
        fi
        exec env -i PATH=$SYSTEM_PATH LAB_STATE="$S" LAB_BINDS="${LAB_BINDS:-}" LAB_PROCTRACK="$PROCTRACK" \
            setsid -f unshare --fork --pid --mount --uts --net --ipc --cgroup bash "$SELF" _init "$1"
    ) </dev/null >"$S/log/$1.init" 2>&1
}

start_hosts() { # HOST...
    local host i=10
    for host in switch "$@"; do boot "$host"; done
    for host in switch "$@"; do wait_for 120 "$host" test -f "$S/pid/$host.ready"; done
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
    if [[ -d $FREEZER ]]; then wait_for 10 "cgroup removal" find "$FREEZER" -depth -type d -delete; fi
}
