#!/bin/bash
# guest.sh CMD...: run CMD in a copy of this checkout on an emulated Debian 13, and exit with its status. Run as root.
#
# The guest has what clusters of namespaces cannot get from this machine's kernel: only version 2 cgroups, and NFS. It
# needs no KVM and has no network device. Start clusters in it with LAB_RELEASE=current.
set -euo pipefail

self=$(readlink -f "$0")
here=${self%/*}
checkout=${here%/tests/lab}
SYSTEM_PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

die() { echo "lab: $*" >&2; exit 1; }

show() { mount -m --bind -o ro "$1" "$root${2:-$1}"; } # DIRECTORY [PLACE-IN-THE-GUEST]

# The guest gets the very Python that .venv was made with, beside its own.
lend_python() {
    local bin=$checkout/.venv/bin python name
    python=$(readlink -f "$bin/python")
    if [[ $python == /usr/* ]]; then
        install -D "$python" "$root$python"
        show "${python/\/bin\//\/lib\/}"
    else
        show "${python%/bin/*}"
    fi
    mkdir "$scratch/links"
    for name in python python3 "${python##*/}"; do ln -s "$python" "$scratch/links/$name"; done
    mount -t overlay overlay -o "lowerdir=$scratch/links:$bin" "$root$bin"
}

make_disk() { # CMD...
    mkdir "$scratch"/{upper,work,root}
    mount -t overlay overlay -o "lowerdir=$image,upperdir=$scratch/upper,workdir=$scratch/work" "$root"
    cp -a "$kernel/usr/lib/modules" "$root/usr/lib"
    chroot "$root" depmod "$(ls "$kernel/usr/lib/modules")"
    show "$checkout"
    lend_python
    printf '%s\n' '#!/bin/bash' "exec ${self@Q} --init ${image@Q} ${*@Q}" >"$root/init"
    chmod +x "$root/init"
    mke2fs -qt ext4 -O ^has_journal -d "$root" "$scratch/disk" 8G >/dev/null
}

init() { # IMAGE CMD...; runs as the guest's pid 1
    [[ $$ == 1 ]] || die "--init is internal"
    export PATH=$checkout/.venv/bin:$SYSTEM_PATH HOME=/root LANG=C.UTF-8 TERM=dumb LAB_PATIENCE=10 LAB_IMAGES=${1%/*/root}
    mount -t proc proc /proc
    mount -t sysfs sysfs /sys
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mountpoint -q /dev || mount -t devtmpfs dev /dev
    ln -s /proc/self/fd /dev/fd
    ln -s fd/0 /dev/stdin
    mount -m -t devpts devpts /dev/pts
    mount -m -t tmpfs -o mode=1777 tmpfs /dev/shm
    mount -t tmpfs -o mode=755 tmpfs /run
    mount -t tmpfs -o mode=1777 tmpfs /var/tmp
    export TMPDIR=/var/tmp # a cluster's layers must not lie on the file system that is its image
    mount -m --bind / "$1"
    echo +cpuset +cpu +memory +pids >/sys/fs/cgroup/cgroup.subtree_control
    modprobe -a overlay veth bridge nfsd nfsv4
    ip link set lo up
    cd "$checkout"
    local status=0
    "${@:2}" </dev/null || status=$?
    echo $status >/dev/ttyS1
    echo b >/proc/sysrq-trigger # no unmounting: a dead NFS server would hold that up
}

boot() { # CMD...; runs in namespaces of its own
    local root=$scratch/root
    make_disk "$@"
    # The kernel has NVMe and ext4 built in, so it needs no initramfs.
    qemu-system-x86_64 -accel tcg,thread=multi -smp 2 -m 4G -nodefaults -display none -no-reboot \
        -serial stdio -serial "file:$scratch/status" -kernel "$kernel"/boot/vmlinuz-* \
        -drive "file=$scratch/disk,format=raw,if=none,id=root,cache=unsafe" -device nvme,drive=root,serial=lab \
        -append "console=ttyS0 loglevel=1 panic=-1 mitigations=off nosoftlockup root=/dev/nvme0n1 rootwait rw init=/init" \
        </dev/null
}

case ${1:-} in
    '') sed -n '2,/^set/s/^# \?//p' "$self"; exit 2 ;;
    --init) init "${@:2}" ;;
    --boot) boot "${@:2}" ;;
    *)
        [[ $EUID == 0 ]] || die "needs root"
        [[ $(uname -m) == x86_64 ]] || die "the guest runs this machine's programs, and emulates only x86-64"
        "$here/install.sh" qemu-system-x86 e2fsprogs
        image=$("$here/image.sh") kernel=$("$here/image.sh" kernel) scratch=$(mktemp -dp /var/tmp jobwarden-guest-XXXXXX)
        export image kernel scratch
        trap 'rm -rf --one-file-system "$scratch"' EXIT
        unshare --mount --net --pid --fork --kill-child "$self" --boot "$@"
        [[ -s $scratch/status ]] || die "the guest stopped before its command ended"
        exit "$(tr -dc 0-9 <"$scratch/status")" ;;
esac
