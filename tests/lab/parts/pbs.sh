# OpenPBS, from the installation in LAB_PBS: the queue workq, and nodes with 32 CPUs, of which node1 is `fast`.

configure_pbs() {
    [[ -x ${LAB_PBS:-}/sbin/pbs_server ]] || die "LAB_PBS must name an installation of OpenPBS"
    echo "postgres:x:990:990::/var/spool/postgres:/bin/bash" >>"$S/etc/passwd"
    echo "postgres:x:990:" >>"$S/etc/group"
    echo "postgres:*:19000::::::" >>"$S/etc/shadow"
    printf '%s\n' "PBS_EXEC=$LAB_PBS" PBS_HOME=/var/spool/pbs PBS_SERVER=head PBS_START_{SERVER,SCHED,COMM}=1 \
        PBS_START_MOM=0 PBS_SCP=/usr/bin/scp >"$S/etc/pbs.conf"
}

pbs_is_ready() { [[ $(on head pbsnodes -a | grep -c 'state = free') == "$1" ]]; }

start_pbs() { # NODE...
    local host
    on head bash -eus "$LAB_PBS" <<'END'
install -d -o postgres -g postgres /var/spool/postgres /run/postgresql
"$1/libexec/pbs_postinstall"
"$1/libexec/pbs_habitat" </dev/null
for daemon in comm sched server; do "$1/sbin/pbs_$daemon" </dev/null; done
END
    for host in "$@"; do
        on "$host" bash -eus "$LAB_PBS" <<'END'
"$1/libexec/pbs_postinstall"
echo "PATH=$PATH" >/var/spool/pbs/pbs_environment
printf '%s\n' '$usecp *:/home /home' '$min_check_poll 1' '$max_check_poll 2' >/var/spool/pbs/mom_priv/config
"$1/sbin/pbs_mom" </dev/null
END
    done
    wait_for 120 "OpenPBS's server" on head qstat -B
    {
        echo "set server flatuid = true, job_history_enable = true, scheduler_iteration = 2"
        echo "create resource fast type = boolean, flag = h"
        for host in "$@"; do echo "create node $host resources_available.ncpus = 32"; done
        echo "set node node1 resources_available.fast = true"
    } | on head qmgr
    on head bash -ec 'sed -i "s/^resources: \"/&fast, /" /var/spool/pbs/sched_priv/sched_config
        kill -HUP "$(</var/spool/pbs/sched_priv/sched.lock)"'
    wait_for 120 "OpenPBS's nodes" pbs_is_ready $#
}
