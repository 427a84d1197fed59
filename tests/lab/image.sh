#!/bin/bash
# Print the path of the current cluster's root file system, and build it first if it is missing. Run as root.
#
# All checkouts share the images in LAB_IMAGES (default /var/cache/jobwarden-lab). An image is named after its package
# list, so a changed list gets a new one. A build removes the images that nobody has used for a week.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
suite=trixie
images=${LAB_IMAGES:-/var/cache/jobwarden-lab}
packages=$(grep -v '^#' "$here/packages-current.txt" | LC_ALL=C sort | paste -sd,)
home=$images/$suite-$(sha256sum <<<"$packages" | cut -c1-12)

die() { echo "lab: $*" >&2; exit 1; }

debian_mirror() { apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p; }

build() {
    echo "lab: building the image of Debian 13 in $home" >&2
    "$here/install.sh" mmdebstrap debian-archive-keyring
    [[ -n $(debian_mirror) ]] || apt-get update -qq
    [[ -n $(debian_mirror) ]] || die "apt's sources name no Debian mirror"
    find "$images" -mindepth 1 -maxdepth 1 -name "$suite-*" -mtime +6 -exec rm -rf --one-file-system {} +
    rm -rf --one-file-system "$home"
    install -d -m 700 "$home" # it holds setuid programs that get no updates
    # In a pid namespace, so that nothing which a package starts can outlive the build.
    unshare --mount --pid --fork --mount-proc mmdebstrap --variant=apt --include="$packages" \
        --keyring=/usr/share/keyrings/debian-archive-keyring.gpg --dpkgopt=force-unsafe-io \
        --dpkgopt='path-exclude=/usr/share/'{doc,locale}'/*' \
        --essential-hook='echo gridengine-common shared/gridengineconfig boolean false | chroot "$1" debconf-set-selections' \
        "$suite" "$home/draft" "$(debian_mirror)" >"$home/log" 2>&1 </dev/null ||
        { tail "$home/log" >&2; die "the build failed, see $home/log"; }
    mv "$home/draft" "$home/root"
}

[[ $EUID == 0 ]] || die "needs root"
if [[ ! -d $home/root ]]; then
    mkdir -p "$images"
    exec 9>"$images/lock"
    flock 9
    [[ -d $home/root ]] || build >&2
fi
touch "$home"
echo "$home/root"
