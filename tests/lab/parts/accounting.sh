# Slurm's accounting database, which fairshare needs. Name it after slurm: LAB_SCHEDULERS="slurm accounting".

configure_accounting() {
    local etc=$SLURM_ETC
    [[ $LAB_RELEASE != classic ]] || "$HERE/install.sh" slurmdbd mariadb-server
    # The accounts were written before the packages made this one.
    grep -q ^mysql: "$S/etc/passwd" || { getent passwd mysql >>"$S/etc/passwd" && getent group mysql >>"$S/etc/group"; }
    printf '%s\n' AccountingStorageType=accounting_storage/slurmdbd AccountingStorageHost=head >>"$etc/slurm.conf"
    install -m 600 /dev/stdin "$etc/slurmdbd.conf" <<END
DbdHost=head
SlurmUser=slurm
LogFile=/var/log/slurm/slurmdbd.log
PidFile=/var/spool/slurmctld/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=slurm
END
    chown "$(owner slurm)" "$etc/slurmdbd.conf"
}

start_accounting() {
    on head bash -eus <<'END'
# In memory: the tables take seconds to create on a disk.
options=(--no-defaults --user=mysql --datadir=/run/mysql --innodb-log-file-size=8M --innodb-use-native-aio=0)
install -d -o mysql -g mysql /run/mysql /run/mysqld
mariadb-install-db "${options[@]}" --skip-test-db
setsid -f mariadbd "${options[@]}" --skip-grant-tables --bind-address=127.0.0.1 &>/var/log/mariadb.log </dev/null
END
    wait_for 120 MariaDB on head mariadb-admin --no-defaults --host=127.0.0.1 ping
    # slurmdbd would make it, but then goes on with a connection that MariaDB 11.8's library has left unusable.
    on head mariadb-admin --no-defaults --host=127.0.0.1 create slurm_acct_db
    wait_for 120 munge on head munge -n
    start_daemon head slurmdbd slurmdbd
    wait_for 120 slurmdbd on head sacctmgr list cluster
    on head bash -eus "$ID" <<'END'
sacctmgr -i add cluster "$1"
sacctmgr -i add account physics fairshare=3
sacctmgr -i add account chemistry fairshare=1
sacctmgr -i add user alice,bob account=physics
sacctmgr -i add user carol account=chemistry
END
    touch "$S/pid/accounting.ready"
}
