#!/bin/bash
# image.sh [root|kernel]: print the path of the current cluster's root file system, or of Debian 13's unpacked kernel
# for guest.sh. It is built first if it is missing. Run as root.
#
# All checkouts share the images in LAB_IMAGES (default /var/cache/jobwarden-lab). An image is named after its package
# list, so a changed list gets a new one. A build removes the images that nobody has used for a week.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
suite=trixie
images=${LAB_IMAGES:-/var/cache/jobwarden-lab}
packages=$(grep -v '^#' "$here/packages-current.txt" | LC_ALL=C sort | paste -sd,)
home=$images/$suite-$(sha256sum <<<"$packages" | cut -c1-12)
wanted=${1:-root}

die() { echo "lab: $*" >&2; exit 1; }

debian_mirror() { apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p; }

build() { # MMDEBSTRAP-OPTION...
    echo "lab: building $home/$wanted"
    "$here/install.sh" mmdebstrap debian-archive-keyring
    [[ -n $(debian_mirror) ]] || apt-get update -qq
    [[ -n $(debian_mirror) ]] || die "apt's sources name no Debian mirror"
    find "$images" -mindepth 1 -maxdepth 1 -name "$suite-*" ! -path "$home" -mtime +6 -exec rm -rf --one-file-system {} +
    rm -rf --one-file-system "$home/draft"
    install -d -m 700 "$home" # it holds setuid programs that get no updates
    # In a pid namespace, so that nothing which a package starts can outlive the build.
    if ! unshare --mount --pid --fork --mount-proc --kill-child mmdebstrap "$@" \
        --keyring=/usr/share/keyrings/debian-archive-keyring.gpg "$suite" "$home/draft" "$(debian_mirror)" \
        >"$home/log" 2>&1 </dev/null; then
        tail "$home/log"
        die "the build failed, see $home/log"
    fi
    mv "$home/draft" "$home/$wanted"
}

build_root() {
    local answer='gridengine-common shared/gridengineconfig boolean false' # each cluster makes its own cell
    build --variant=apt --include="$packages" --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/'{doc,locale}'/*' \
        --essential-hook="echo $answer | chroot \"\$1\" debconf-set-selections"
}

build_kernel() { build --variant=extract --include=linux-image-cloud-amd64; }

[[ $wanted =~ ^(root|kernel)$ ]] || die "usage: image.sh [root|kernel]"
[[ $EUID == 0 ]] || die "needs root"
if [[ ! -d $home/$wanted ]]; then
    mkdir -p "$images"
    exec 9>"$images/lock"
    flock 9
    [[ -d $home/$wanted ]] || "build_$wanted" >&2
fi
touch "$home"
echo "$home/$wanted"
