# Slurm: one partition, batch, and no accounting database.

configure_slurm() { # N
    local etc=$S/etc
    mkdir -p "$etc"/{munge,slurm}
    head -c 128 /dev/urandom >"$etc/munge/lab.key"
    chmod 700 "$etc/munge"
    chmod 400 "$etc/munge/lab.key"
    chown -R munge:munge "$etc/munge"
    cat >"$etc/slurm/slurm.conf" <<END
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
ProctrackType=proctrack/$PROCTRACK
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,bf_interval=1
PriorityType=priority/multifactor
PriorityWeightAge=1000
PriorityWeightJobSize=1000
ReturnToService=2
KillWait=2
NodeName=node[1-$1] CPUs=32
PartitionName=batch Nodes=ALL Default=YES State=UP
END
    echo CgroupPlugin=cgroup/v1 >"$etc/slurm/cgroup.conf"
}

slurm_is_ready() { [[ $(on head sinfo -h -r -t idle -o %D) == "$1" ]]; }

start_munge() { # HOST
    on "$1" sh -ec 'install -d /var/spool/slurmd
        install -d -o munge -g munge /run/munge /var/spool/munge
        install -d -o slurm -g slurm /var/spool/slurmctld /var/log/slurm
        setpriv --reuid munge --regid munge --clear-groups munged --key-file /etc/munge/lab.key \
            --log-file /var/spool/munge/log --seed-file /var/spool/munge/seed'
}

start_slurm() { # NODE...
    local host
    start_munge head
    # slurmctld will not start for the first time without the database that it is told to use.
    [[ $SCHEDULERS != *accounting* ]] || wait_for 240 "the accounting database" test -f "$S/pid/accounting.ready"
    on head slurmctld
    for host in "$@"; do { start_munge "$host" && on "$host" slurmd; } & done
    wait
    wait_for 120 Slurm slurm_is_ready $#
}
