# The classic cluster: every host runs this machine's own programs, with tini as pid 1 and sshd without PAM.

LAB_PROCTRACK=${LAB_PROCTRACK:-linuxproc}
LAB_CONFIGLESS=${LAB_CONFIGLESS:-no}

check_release() {
    [[ $LAB_PROCTRACK != cgroup ]] || has_freezer || die "this machine has no version 1 freezer"
    [[ -z ${LAB_PAM:-} ]] || die "LAB_PAM needs LAB_RELEASE=current"
}

obtain_base() { "$HERE/install.sh"; } # prints nothing: the base is /

system_accounts() { # passwd|group
    getent "$1" adm tty utmp crontab sshd munge slurm sgeadmin mysql nobody nogroup || true
}

configure_release() { echo UsePAM no >>"$S/etc/ssh/sshd_config"; }

cgroups_to_enter() { :; }

become_init() { # HOST
    mount -t sysfs sysfs /sys
    if uses_freezer; then
        mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
        mount -m -t cgroup -o freezer cgroup /sys/fs/cgroup/freezer
    fi
    mount_host "$1" ""
    mount --bind /dev/pts/ptmx /dev/ptmx
    rm -rf /etc/jobwarden /var/lib/jobwarden # this machine's own, if it has any; only the overlay changes
    mkdir /run/sshd
    cd /
    report_ready
    exec env -i PATH=$SYSTEM_PATH tini -- sleep infinity
}

start_services() { on "$1" /usr/sbin/sshd -E /var/log/sshd.log; } # HOST

start_daemon() { on "$1" "${@:3}"; } # HOST UNIT CMD...
