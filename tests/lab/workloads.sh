#!/bin/bash
# workloads.sh NAME: a two-node batch script that leaves something behind without MPI. Prints "ready" once it has.
# Most leave a `sleep 3000`. `odd` is odd.c, and `odd-setuid` a copy that is setuid root.
if [[ -n ${PE_HOSTFILE:-} && -z ${SLURM_JOB_ID:-} ]]; then
    hosts=$(cut -d' ' -f1 "$PE_HOSTFILE")
elif [[ -n ${PBS_NODEFILE:-}${LSB_DJOB_HOSTFILE:-} ]]; then
    hosts=$(uniq "${PBS_NODEFILE:-$LSB_DJOB_HOSTFILE}")
else
    hosts=$(scontrol show hostnames)
fi
PATH=/srv/bin:$PATH
other=$(grep -vx "$HOSTNAME" <<<"$hosts" | head -1)
tag=w$$-$RANDOM
started=$HOME/.started-$HOSTNAME-$tag # the home is shared, so this file can be made on any host
worker="/srv/bin/worker $started"
quiet="</dev/null >/dev/null 2>&1"
shared=(-o ControlMaster=auto -o "ControlPath=/tmp/$tag-%h")
python=/usr/bin/python3 # Debian's, which has the libraries

detach() { setsid -f "$@" </dev/null >/dev/null 2>&1; }

# For a program that lets go of its output once it is set up.
detach_and_wait() { setsid -f "$@" </dev/null 2>/dev/null | cat >/dev/null; : >"$started"; }

case $1 in
    # On another host
    ssh) ssh -n "$other" "$worker" & ;;
    ssh-f) ssh -f "$other" "$worker" ;;
    ssh-tt) ssh -tt "$other" "nohup $worker" </dev/null & ;;
    ssh-nohup) ssh -n "$other" "nohup $worker $quiet &" ;;
    ssh-self) ssh -n "$HOSTNAME" "nohup $worker $quiet &" ;;
    ssh-master) ssh -n "${shared[@]}" "$other" "$worker" & ;;
    ssh-persist) ssh -n "${shared[@]}" -o ControlPersist=600 "$other" "$worker" & ;;
    ssh-jump) ssh -n -J head "$other" "$worker" & ;;
    ssh-tmux) ssh -n "$other" "tmux -L $tag new -d $worker" ;;
    ssh-screen) ssh -n "$other" "mkdir -pm700 /tmp/$tag; SCREENDIR=/tmp/$tag screen -dm $worker" ;;
    pdsh) pdsh -R ssh -w "$other" "$worker" & ;;
    parallel)
        parallel --will-cite -S "2/$other" /srv/bin/worker ::: "$started" "$started.2" </dev/null &
        until rm "$started.2" 2>/dev/null; do sleep 0.1; done ;;
    paramiko)
        $python -c "import paramiko, time
client = paramiko.SSHClient(); client.set_missing_host_key_policy(paramiko.AutoAddPolicy())
client.connect('$other'); streams = client.exec_command('$worker'); time.sleep(3000)" & ;;
    dask) # a scheduler on this host and a worker on the other, both started over ssh
        $python -c "import time; from distributed import Client, SSHCluster
cluster = SSHCluster(['$HOSTNAME', '$other'], connect_options={'known_hosts': None}, worker_options={'n_workers': 1},
                     scheduler_options={'port': 0, 'dashboard': False, 'dashboard_address': ':0'})
Client(cluster).wait_for_workers(1); open('$started', 'w').close(); time.sleep(3000)" 2>/dev/null & ;;

    # With the job's variables
    setsid) detach $worker ;;
    nohup) (nohup $worker </dev/null >/dev/null 2>&1 &) ;;
    stopped) detach sh -c ": >$started; kill -STOP \$\$; exec sleep 3000" ;;
    pty) detach script -qc "$worker" /dev/null ;;
    ssh-agent) ssh-agent >/dev/null && : >"$started" ;;
    gpg-agent) mkdir -m700 "/tmp/$tag" && GNUPGHOME=/tmp/$tag detach_and_wait gpg-agent --daemon ;;
    dbus) detach_and_wait dbus-daemon --session --fork ;;
    multiprocessing)
        detach $python -c "import multiprocessing, time; from multiprocessing.shared_memory import SharedMemory
segment, pool = SharedMemory(create=True, size=1 << 20), multiprocessing.Pool(2)
open('$started', 'w').close(); time.sleep(3000)" ;;
    no-dump) detach_and_wait odd nodump ;;
    zombie-leader) detach_and_wait odd leader ;;
    odd-name) detach_and_wait odd name $'\xff\xfe\e[2J{{7*7}}' "$(head -c 100000 /dev/zero | tr '\0' x)" ;;
    setuid) detach_and_wait odd-setuid ;;
    setuid-root) detach_and_wait odd-setuid root ;;
    user-namespace) detach unshare -Urpf --mount-proc $worker ;;
    bubblewrap) detach bwrap --dev-bind / / --unshare-pid --unshare-net $worker ;;
    bubblewrap-clean) detach bwrap --dev-bind / / --unshare-pid --clearenv $worker ;;
    tmux) tmux -L "$tag" new -d $worker ;;
    named-screen) mkdir "/tmp/$tag" && cp /srv/bin/odd "/tmp/$tag/screen" && detach_and_wait "/tmp/$tag/screen" ;;

    # Without them
    env-i) detach env -i $worker ;;
    perl-title) detach_and_wait perl -e '$0 = "pipeline worker"; close STDOUT; sleep 3000' ;;
    setproctitle)
        detach_and_wait $python -c 'import os, setproctitle, time
setproctitle.setproctitle("trainer"); os.close(1); time.sleep(3000)' ;;
    own-sshd)
        ssh-keygen -q -t ed25519 -N '' -f "/tmp/$tag"
        detach /usr/sbin/sshd -f /dev/null -h "/tmp/$tag" -o "PidFile=$started" -o ListenAddress=127.0.0.1 \
            -p $((20000 + $$ % 9000)) ;;
    *) echo "workloads.sh: no workload $1" >&2; exit 2 ;;
esac
until rm "$started" 2>/dev/null; do sleep 0.1; done
echo ready
exec sleep 3000
