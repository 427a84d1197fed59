# Grid Engine: one queue, all.q, and the parallel environments `loose` and `tight`.

configure_gridengine() {
    cp "$BASE/usr/share/gridengine/default-bootstrap" "$S/sge/common/bootstrap"
    if [[ ${LAB_SHEPHERD:-debian} == upstream ]]; then # Debian's wrapper in /usr/sbin drops argv[0]
        sed -i 's|^binary_path .*|binary_path /var/lib/gridengine/bin|' "$S/sge/common/bootstrap"
    fi
    echo head >"$S/sge/common/act_qmaster"
    sed -e 's|^mailer .*|mailer /bin/true|' -e 's|^load_report_time .*|load_report_time 00:00:05|' \
        "$BASE/usr/share/gridengine/default-configuration" >"$S/sge/global"
    chown -R "$(owner sgeadmin)" "$S/sge"
}

gridengine_is_ready() { [[ $(on head qstat -f | awk '/^all.q@/ && NF == 5 && $4 != "-NA-"' | wc -l) == "$1" ]]; }

start_gridengine() { # NODE...
    local host
    for host in head "$@"; do
        on "$host" install -d -o sgeadmin -g sgeadmin /var/spool/gridengine{,/execd,/qmaster,/spooldb}
    done
    on head bash -eus <<'END'
export SGE_ROOT=/var/lib/gridengine SGE_CELL=default
lib=/usr/lib/gridengine resources=/usr/share/gridengine/util/resources
admin() { setpriv --reuid sgeadmin --regid sgeadmin --clear-groups "$@"; }
cd /tmp
admin $lib/spoolinit berkeleydb libspoolb /var/spool/gridengine/spooldb init
admin $lib/spooldefaults configuration $SGE_ROOT/default/global
admin $lib/spooldefaults complexes $resources/centry
admin $lib/spooldefaults usersets $resources/usersets
admin $lib/spooldefaults managers sgeadmin root
END
    start_daemon head gridengine-master sge_qmaster
    on head bash -eus "$@" <<'END'
cd /tmp
for _ in {1..300}; do qconf -sh >/dev/null 2>&1 && break; sleep 0.1; done
hosts=$(IFS=,; echo "$*")
qconf -ah "$hosts"
qconf -as "head,$hosts"
qconf -ssconf | sed -E 's/^(schedule_interval).*/\1 0:0:2/; s/^(flush_(submit|finish)_sec).*/\1 1/
    s/^(job_load_adjustments).*/\1 NONE/; s/^(schedd_job_info).*/\1 true/' >conf
qconf -Msconf conf
for pe in loose:FALSE tight:TRUE; do
    printf '%s\n' "pe_name ${pe%:*}" "slots 9999" "user_lists NONE" "xuser_lists NONE" "start_proc_args NONE" \
        "stop_proc_args NONE" "allocation_rule \$round_robin" "control_slaves ${pe#*:}" "job_is_first_task FALSE" \
        "urgency_slots min" "accounting_summary FALSE" "qsort_args NONE" >conf
    qconf -Ap conf
done
# Every node reports this machine's load, so no threshold can apply.
qconf -sq | sed -E "s/^(qname).*/\1 all.q/; s/^(hostlist).*/\1 $*/; s/^(pe_list).*/\1 loose tight/
    s/^(slots).*/\1 32/; s/^(load_thresholds).*/\1 NONE/; s|^(shell) .*|\1 /bin/bash|" >conf
qconf -Aq conf
rm conf
END
    for host in "$@"; do start_daemon "$host" gridengine-exec sge_execd & done
    wait
    wait_for 120 "Grid Engine" gridengine_is_ready $#
}
