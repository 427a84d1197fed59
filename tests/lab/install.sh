#!/bin/bash
# Install the packages that the test cluster lacks, without starting or enabling any service on this machine.
#
#   install.sh [PACKAGE...]    by default, those in packages.txt
set -euo pipefail

command -v dpkg-query >/dev/null || { echo "lab: the test cluster is built from Debian's packages" >&2; exit 1; }
(($#)) || set -- $(grep -v '^#' "$(dirname "$0")/packages.txt")
[[ $(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed) != "$#" ]] || exit 0

enabled_units() { find /etc/systemd/system -type l 2>/dev/null | sort; }

echo "lab: installing the test cluster's packages" >&2
exec 9>/run/lock/jobwarden-lab
flock 9
before=$(enabled_units)
policy=/usr/sbin/policy-rc.d
restore() {
    rm -f $policy
    [[ ! -e $policy.before-lab ]] || mv $policy.before-lab $policy
    comm -13 <(echo "$before") <(enabled_units) | xargs -r rm
}
[[ ! -e $policy ]] || mv $policy $policy.before-lab
trap restore EXIT
printf '#!/bin/sh\nexit 101\n' >$policy
chmod +x $policy
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends --no-upgrade "$@" >/dev/null
