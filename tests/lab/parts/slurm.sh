# Slurm: one partition, batch, and no accounting database.

configure_slurm() { # N
    local etc=$S/etc
    SLURM_ETC=$etc/slurm
    [[ $LAB_CONFIGLESS == no ]] || SLURM_ETC=$S/node/head/etc/slurm
    mkdir -p "$etc"/{munge,default} "$SLURM_ETC"
    head -c 128 /dev/urandom >"$etc/munge/munge.key"
    chmod 700 "$etc/munge"
    chmod 400 "$etc/munge/munge.key"
    chown -R "$(owner munge)" "$etc/munge"
    cat >"$SLURM_ETC/slurm.conf" <<END
ClusterName=$ID
SlurmctldHost=head
SlurmUser=slurm
StateSaveLocation=/var/spool/slurmctld
SlurmdSpoolDir=/var/spool/slurmd
SlurmctldPidFile=/var/spool/slurmctld/pid
SlurmctldLogFile=/var/log/slurm/slurmctld.log
SlurmdLogFile=/var/log/slurm/slurmd.log
SlurmdParameters=config_overrides
MailProg=/bin/true
ProctrackType=proctrack/$LAB_PROCTRACK
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,bf_interval=1
PriorityType=priority/multifactor
PriorityWeightAge=1000
PriorityWeightJobSize=1000
ReturnToService=2
KillWait=2
UnkillableStepTimeout=60
MessageTimeout=$((10 * ${LAB_PATIENCE:-1}))
NodeName=node[1-$1] CPUs=32
PartitionName=batch Nodes=ALL Default=YES State=UP
END
    configure_slurm_cgroups
    SLURMD_OPTIONS=()
    if [[ $LAB_CONFIGLESS == yes ]]; then
        echo SlurmctldParameters=enable_configless >>"$SLURM_ETC/slurm.conf"
        : >"$SLURM_ETC/plugstack.conf" # Debian's has a pattern, which a configless slurmctld cannot send
        SLURMD_OPTIONS=(--conf-server head)
    fi
    echo "SLURMD_OPTIONS=\"${SLURMD_OPTIONS[*]}\"" >"$etc/default/slurmd"
}

configure_slurm_cgroups() {
    local lines=(CgroupPlugin=cgroup/v1)
    if [[ $LAB_RELEASE == current ]]; then
        if [[ $LAB_PROCTRACK != cgroup ]]; then
            lines=(CgroupPlugin=disabled)
        elif uses_freezer; then
            lines+=(CgroupMountpoint=/run/cgroup1) # /sys/fs/cgroup is systemd's
        else
            lines=(CgroupPlugin=cgroup/v2)
        fi
        [[ $LAB_PROCTRACK != cgroup ]] || echo PrologFlags=Contain >>"$SLURM_ETC/slurm.conf"
    fi
    printf '%s\n' "${lines[@]}" >"$SLURM_ETC/cgroup.conf"
}

slurm_is_ready() { [[ $(on head sinfo -h -r -t idle -o %D) == "$1" ]]; }

start_munge() { # HOST
    on "$1" sh -ec 'install -d /var/spool/slurmd
        install -d -o munge -g munge /run/munge /var/log/munge
        install -d -o slurm -g slurm /var/spool/slurmctld /var/log/slurm'
    start_daemon "$1" munge setpriv --reuid munge --regid munge --clear-groups munged
}

start_slurm() { # NODE...
    local host
    start_munge head
    # slurmctld will not start for the first time without the database that it is told to use.
    [[ $SCHEDULERS != *accounting* ]] || wait_for 240 "the accounting database" test -f "$S/pid/accounting.ready"
    start_daemon head slurmctld slurmctld
    for host in "$@"; do { start_munge "$host" && start_daemon "$host" slurmd slurmd "${SLURMD_OPTIONS[@]}"; } & done
    wait
    wait_for 120 Slurm slurm_is_ready $#
}
