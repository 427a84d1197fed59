# volclava, LSF's open relative, from the installation in LAB_LSF: the queue normal, and nodes with 32 slots.
# Its commands lack options that jobwarden needs, so lsf_adapter.py stands in front of them.

configure_lsf() { # N
    [[ -x ${LAB_LSF:-}/sbin/mbatchd ]] || die "LAB_LSF must name an installation of volclava"
    local etc=$S/etc/lsf i
    mkdir -p "$etc"
    cp "$LAB_LSF"/etc/{lsf.shared,lsf.task,lsb.users} "$etc"
    printf '%s\n' "LSF_SERVERDIR=$LAB_LSF/sbin" "LSF_BINDIR=$LAB_LSF/bin" LSB_SHAREDIR=/var/spool/lsf \
        {LSF_ENV,LSF_CONF,LSB_CONF}DIR=/etc/lsf LSF_LOGDIR=/var/log LSF_LIM_PORT=6322 LSF_RES_PORT=6323 \
        LSB_MBD_PORT=6324 LSB_SBD_PORT=6325 LSF_AUTH=eauth LSB_MAILPROG=/bin/true >"$etc/lsf.conf"
    sed "s|@BIN@|$LAB_LSF/bin|" "$HERE/lsf_adapter.py" | install -m 755 /dev/stdin "$S/srv/bin/lsf_adapter.py"
    for i in "$LAB_LSF"/bin/b*; do ln -s lsf_adapter.py "$S/srv/bin/${i##*/}"; done
    {
        printf '%s\n' "Begin ClusterAdmins" "Administrators = root" "End ClusterAdmins" \
            "Begin Host" "HOSTNAME model type server r1m RESOURCES" "head IntelI5 linux 1 - -"
        for ((i = 1; i <= $1; i++)); do echo "node$i IntelI5 linux 1 - -"; done
        echo "End Host"
    } >"$etc/lsf.cluster.volclava"
    {
        printf '%s\n' "Begin Host" "HOST_NAME MXJ"
        for ((i = 1; i <= $1; i++)); do echo "node$i 32"; done
        printf '%s\n' "head 0" "End Host"
    } >"$etc/lsb.hosts"
    printf '%s\n' "Begin Queue" "QUEUE_NAME = normal" "JOB_STARTER = /srv/bin/lsf-starter" "End Queue" >"$etc/lsb.queues"
    install -m 755 /dev/stdin "$S/srv/bin/lsf-starter" <<'END'
#!/bin/sh
# IBM's LSF gives each job a file of its hosts, and has the blaunch that MPICH would use.
export HYDRA_LAUNCHER=ssh LSB_DJOB_HOSTFILE=$LSB_JOBFILENAME.hostfile
printf '%s\n' $LSB_HOSTS >"$LSB_DJOB_HOSTFILE"
exec /bin/sh -c "$*"
END
    printf '%s\n' "Begin Parameters" "DEFAULT_QUEUE = normal" "MBD_SLEEP_TIME = 2" "SBD_SLEEP_TIME = 2" \
        "JOB_ACCEPT_INTERVAL = 0" "JOB_TERMINATE_INTERVAL = 5" "End Parameters" >"$etc/lsb.params"
}

lsf_is_ready() { [[ $(on head bhosts | grep -c '^node[0-9]* *ok') == "$1" ]]; }

start_lsf() { # NODE...
    local host
    for host in head "$@"; do
        on "$host" mkdir -p /var/spool/lsf/logdir
        on "$host" env LSF_ENVDIR=/etc/lsf bash -ec 'for daemon in lim res sbatchd; do "$0/$daemon"; done' "$LAB_LSF/sbin" &
    done
    wait
    wait_for 90 "volclava's nodes" lsf_is_ready $#
}
