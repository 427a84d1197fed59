# The current cluster: every host runs the image of Debian 13, with systemd as pid 1 and sshd with PAM.

LAB_PROCTRACK=${LAB_PROCTRACK:-cgroup}
LAB_CONFIGLESS=${LAB_CONFIGLESS:-yes}
LAB_PAM=${LAB_PAM:-systemd}

# Units that would reach the kernel that all hosts share, or have nothing to do here.
MASKED=(systemd-{sysctl,binfmt,modules-load,pstore,firstboot,sysusers,update-done,random-seed}.service
    systemd-journal-catalog-update.service systemd-journald-audit.socket ldconfig.service sshd-keygen.service
    proc-sys-fs-binfmt_misc.{auto,}mount sys-kernel-{config,debug,tracing}.mount dev-hugepages.mount
    sys-fs-fuse-connections.mount rpcbind.{service,socket}
    {apt-daily,apt-daily-upgrade,dpkg-db-backup,exim4-base,fstrim,logrotate,systemd-tmpfiles-clean}.timer)
DROPPED=-sys_module,-sys_time,-sys_rawio,-sys_boot,-syslog,-audit_read,-mac_admin,-mac_override,-wake_alarm

check_release() {
    [[ $LAB_PAM =~ ^(systemd|adopt|both)$ ]] || die "LAB_PAM must be systemd, adopt or both"
    [[ $LAB_PAM == systemd || $LAB_PROCTRACK == cgroup ]] || die "pam_slurm_adopt needs LAB_PROCTRACK=cgroup"
    [[ -n $UNIFIED ]] || die "systemd needs version 2 cgroups, and this machine has none mounted"
}

obtain_base() { "$HERE/install.sh" iproute2 openssh-client && "$HERE/image.sh"; }

system_accounts() { grep -v ^root: "$BASE/etc/$1"; } # passwd|group

configure_release() { # NODE...
    local host unit units=$S/etc/systemd/system
    mkdir -p "$units" "$S"/{etc/default,top}
    for unit in "${MASKED[@]}"; do ln -s /dev/null "$units/$unit"; done
    # These run a few programs at each login and logout, and serve only desktops.
    mkdir "$S/etc/systemd/user"
    for unit in ssh-agent gpg-agent{,-browser,-extra,-ssh}; do ln -s /dev/null "$S/etc/systemd/user/$unit.socket"; done
    # Not multi-user.target: the packages enable every daemon, and each part starts its own on the right hosts.
    printf '%s\n' '[Unit]' Requires=basic.target After=basic.target \
        'Wants=ssh.service systemd-logind.service systemd-user-sessions.service' >"$units/lab.target"
    # slurmd closes every possible descriptor as it starts, which in guest.sh takes longer than systemd waits.
    printf '%s\n' '[Service]' LimitNOFILE=4096 TimeoutStartSec=infinity |
        install -D -m 644 /dev/stdin "$units/slurmd.service.d/lab.conf"
    echo UsePAM yes >>"$S/etc/ssh/sshd_config"
    echo 'SSHD_OPTS="-E /var/log/sshd.log"' >"$S/etc/default/ssh"
    for host in head "$@"; do tr -d - </proc/sys/kernel/random/uuid >"$S/node/$host/etc/machine-id"; done
    for host in head "$@"; do echo "$host" >"$S/node/$host/etc/hostname"; done
    for host in "$@"; do configure_pam "$S/node/$host/etc/pam.d"; done
    lend_pythons
    if ! has_freezer; then # Slurm's version 2 plugin wants these, and gets those that this machine has
        mkdir -p "$CGROUP"
        for unit in cpuset cpu memory pids; do echo "+$unit" 2>/dev/null >"$CGROUP/cgroup.subtree_control" || true; done
    fi
}

configure_pam() { # DIRECTORY
    mkdir -p "$1"
    if [[ $LAB_PAM != systemd ]]; then
        sed '/^@include common-account/a account required pam_slurm_adopt.so' "$BASE/etc/pam.d/sshd" >"$1/sshd"
    fi
    if [[ $LAB_PAM == adopt ]]; then sed /pam_systemd/d "$BASE/etc/pam.d/common-session" >"$1/common-session"; fi
}

# A virtual environment on LAB_PATH links to this machine's /usr/bin/python3, and the image has another version there.
# So the hosts get this machine's version beside their own, and the environment's links are overlaid to point at it.
lend_pythons() {
    local bin python name
    for bin in ${LAB_PATH:+${LAB_PATH//:/ }}; do
        [[ -f $bin/../pyvenv.cfg ]] && python=$(readlink -f "$bin/python") || continue
        [[ $python == /usr/* && ! -e $BASE$python ]] || continue
        [[ $python != /usr/local/* ]] || die "each host has a /usr/local of its own: make $bin with another Python"
        install -D "$python" "$S/top$python"
        echo "${python/\/bin\//\/lib\/}" >>"$S/lent-libraries"
        echo "$bin" >>"$S/lent-links"
        mkdir -p "$S/links$bin"
        for name in python python3 "${python##*/}"; do ln -s "$python" "$S/links$bin/$name"; done
    done
}

# Commands from outside run in a cgroup named /lab, which is no unit's and no session's.
cgroups_to_enter() {
    echo "$CGROUP/{host}/lab"
    if uses_freezer; then echo "$FREEZER/{host}"; fi
}

mount_kernel_files() { # ROOT
    local path
    mount -t proc proc "$1/proc"
    for path in "$1"/proc/{sys,sysrq-trigger,irq,bus}; do [[ ! -e $path ]] || mount -c --bind -o ro "$path" "$path"; done
    mount -t sysfs -o ro sysfs "$1/sys"
    mount -t cgroup2 cgroup2 "$1/sys/fs/cgroup"
    mount -t tmpfs -o mode=755 tmpfs "$1/dev"
    cp -a /dev/{null,zero,full,random,urandom,tty} "$1/dev"
    mkdir "$1"/dev/{pts,shm}
    ln -s pts/ptmx "$1/dev/ptmx"
}

become_init() { # HOST
    local root=node/$1/root bin
    mkdir -p "$root" "node/$1"/layers/root/{upper,work}
    mount -t overlay overlay -o "lowerdir=top:$BASE,upperdir=node/$1/layers/root/upper,workdir=node/$1/layers/root/work" "$root"
    mount_kernel_files "$root"
    [[ ! -f lent-libraries ]] || LAB_BINDS+=:$(paste -sd: lent-libraries)
    mount_host "$1" "$root"
    for bin in $(cat lent-links 2>/dev/null); do mount -t overlay overlay -o "lowerdir=links$bin:$bin" "$root$bin"; done
    # The kernel lets a user namespace mount /proc only if one is mounted somewhere with nothing on top of it.
    install -d -m 700 "$root/run/lab"
    mount -m -t proc proc "$root/run/lab/proc"
    if uses_freezer; then mount -m -t cgroup -o freezer cgroup "$root/run/cgroup1/freezer"; fi
    cd "$root"
    pivot_root . .
    hash -r
    umount -l .
    cd /
    mount --make-rshared / # with nobody: the namespace was made private. systemd does not do it in a container.
    report_ready
    exec setpriv --bounding-set $DROPPED env -i container=lab /usr/lib/systemd/systemd --unit=lab.target
}

start_services() { # HOST
    wait_for 120 "systemd on $1" test -S "/proc/$(pid_of "$1")/root/run/systemd/private"
    on "$1" systemctl start ssh systemd-logind systemd-user-sessions
}

start_daemon() { on "$1" systemctl start "$2"; } # HOST UNIT CMD...
