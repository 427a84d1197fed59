# Torque, from the installation in LAB_TORQUE: the queue batch, and nodes with 32 slots, of which node1 is `fast`.
# Its scheduler is pbs_sched, or the Maui in LAB_MAUI. Their homes must be /var/spool/torque and /var/spool/maui.

configure_torque() {
    [[ -x ${LAB_TORQUE:-}/sbin/pbs_server ]] || die "LAB_TORQUE must name an installation of Torque"
}

torque_is_ready() { [[ $(on head pbsnodes -a | grep -c '^ *state = free') == "$1" ]]; }

start_torque() { # NODE...
    local host
    for host in head "$@"; do
        on "$host" bash -eus "$LAB_TORQUE" <<'END'
mkdir -p /var/spool/torque && cd /var/spool/torque
mkdir -p aux {job,mom,sched,server}_logs mom_priv/jobs sched_priv/accounting
mkdir -p server_priv/{accounting,acl_{groups,hosts,svr,users},arrays,bad_job_state,credentials,disallowed_types,hostlist,jobs,queues}
install -d -m 1777 checkpoint spool undelivered
echo head >server_name
echo "PATH=$PATH" >pbs_environment
printf '%s\n' '$usecp *:/home /home' '$check_poll_time 2' '$status_update_time 2' >mom_priv/config
"$1/sbin/trqauthd" </dev/null
END
    done
    on head bash -ec 'yes | "$0/sbin/pbs_server" -t create' "$LAB_TORQUE"
    wait_for 60 "Torque's server" on head qstat -B
    {
        echo "create queue batch queue_type = execution, started = true, enabled = true"
        echo "set server default_queue = batch, keep_completed = 300, scheduler_iteration = 2, scheduling = true"
        echo "set server mail_domain = never"
        for host in "$@"; do echo "create node $host np = 32"; done
        echo "set node node1 properties = fast"
    } | on head qmgr
    for host in "$@"; do on "$host" "$LAB_TORQUE/sbin/pbs_mom"; done
    wait_for 180 "Torque's nodes" torque_is_ready $#
    if [[ -n ${LAB_MAUI:-} ]]; then start_maui; else start_pbs_sched; fi
}

start_pbs_sched() {
    on head bash -eus "$LAB_TORQUE" <<'END'
cd /var/spool/torque/sched_priv
touch dedicated_time holidays resource_group
printf '%s\n' 'by_queue: True ALL' 'help_starving_jobs: False ALL' 'sort_by: no_sort ALL' >sched_config
"$1/sbin/pbs_sched" </dev/null
END
}

start_maui() {
    on head bash -eus "$LAB_MAUI" <<'END'
mkdir -p /var/spool/maui/{log,spool,stats,tools,traces}
printf '%s\n' 'SERVERHOST head' 'ADMIN1 root' 'RMCFG[HEAD] TYPE=PBS' 'RMPOLLINTERVAL 00:00:02' 'SERVERPORT 42559' \
    'SERVERMODE NORMAL' 'LOGFILE maui.log' 'LOGLEVEL 1' 'DEFERTIME 0' 'ENABLEMULTIREQJOBS TRUE' \
    'NODEAVAILABILITYPOLICY DEDICATED' 'JOBNODEMATCHPOLICY EXACTNODE' >/var/spool/maui/maui.cfg
"$1/sbin/maui" </dev/null
END
    wait_for 120 "Maui" on head showq
}
