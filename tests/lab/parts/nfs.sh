# NFS: the head serves a directory that every node mounts, hard, on /mnt. It needs the kernel of guest.sh.
# The server has an address of its own, so that it can die while the head lives.

configure_nfs() {
    grep -qw nfsd /proc/filesystems && [[ $LAB_RELEASE == current ]] || die "nfs needs the current cluster in guest.sh"
    echo "$NET.254 nfs" >>"$S/etc/hosts"
    echo "/mnt $NET.0/24(rw,fsid=0,no_subtree_check,no_root_squash)" >"$S/node/head/etc/exports"
}

start_nfs() { # NODE...
    local host
    on head sh -ec "ip address add $NET.254/32 dev eth0
        mount -t tmpfs -o mode=1777 tmpfs /mnt
        mount -t nfsd nfsd /proc/fs/nfsd
        exportfs -a
        rpc.mountd --no-nfs-version 3
        rpc.nfsd --no-nfs-version 3 --grace-time 10 2"
    for host in "$@"; do on "$host" mount -t nfs4 -o hard nfs:/ /mnt; done
}
