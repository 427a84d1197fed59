# Host names, users and SSH. Keys are new at each `up`.

# For chown. A release's accounts need not have the numbers that they have on this machine.
owner() { awk -F: -v user="$1" '$1 == user {print $3 ":" $4}' "$S/etc/passwd"; } # USER

configure_accounts() { # HOST...
    local etc=$S/etc host user i=10 uid=2000
    mkdir -p "$etc/ssh"
    echo "127.0.0.1 localhost" >"$etc/hosts"
    for host in "$@"; do echo "$NET.$((i++)) $host $host.lab.test"; done >>"$etc/hosts"
    printf '%s: files\n' passwd group shadow hosts services protocols >"$etc/nsswitch.conf"
    : >"$etc/resolv.conf"
    echo "PATH=$(<"$S/path")" >"$etc/environment"
    echo "PATH=$(<"$S/path"); export PATH" >"$etc/profile"

    echo root:x:0:0::/home/root:/bin/bash >"$etc/passwd"
    system_accounts passwd >>"$etc/passwd"
    { echo root:x:0: && system_accounts group; } >"$etc/group"
    for user in "${USERS[@]}"; do
        uid=$((uid + 1))
        echo "$user:x:$uid:$uid::/home/$user:/bin/bash" >>"$etc/passwd"
        echo "$user:x:$uid:" >>"$etc/group"
    done
    cut -d: -f1 "$etc/passwd" | sed 's/$/:*:19000::::::/' >"$etc/shadow"
    printf '%s\n' "Defaults secure_path=$(<"$S/path")" {root,carol}' ALL=(ALL) NOPASSWD: ALL' |
        sed '1s/=\(.*\)/="\1"/' >"$etc/sudoers"
    chmod 440 "$etc/sudoers"

    ssh-keygen -q -t ed25519 -N '' -C lab -f "$etc/ssh/lab_host_key"
    echo "* $(<"$etc/ssh/lab_host_key.pub")" >"$etc/ssh/ssh_known_hosts"
    printf '%s\n' 'BatchMode yes' 'KexAlgorithms curve25519-sha256' 'LogLevel ERROR' >"$etc/ssh/ssh_config"
    cat >"$etc/ssh/sshd_config" <<END
HostKey /etc/ssh/lab_host_key
PasswordAuthentication no
PrintMotd no
MaxStartups 200
SetEnv PATH=$(<"$S/path")
Subsystem sftp internal-sftp
END
    for user in root "${USERS[@]}"; do
        install -d -m 700 "$S/home/$user/.ssh"
        ssh-keygen -q -t ed25519 -N '' -C lab -f "$S/home/$user/.ssh/id_ed25519"
        cat "$S"/home/{root,"$user"}/.ssh/id_ed25519.pub >"$S/home/$user/.ssh/authorized_keys"
        chown -R "$(owner "$user")" "$S/home/$user"
    done
}
