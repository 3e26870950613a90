#!/bin/sh
# mmdebstrap hook: finish-tree.sh TREE PACKAGE...
# Swaps the machine's apt sources for a local repository of PACKAGE..., and removes the tree's identity.
set -eu
tree=$1
shift
repository=$tree/srv/lab-apt

# An empty status file brings in every dependency, so a test can remove a package and install it again.
mkdir -p "$repository/partial"
APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get install --yes --download-only \
    -o Dir::State::status=/dev/null -o Dir::Cache::archives="$repository" "$@"
cd "$repository"
rm -r partial lock
for deb in *.deb; do
    # apt would read the % of an epoch as a URL escape.
    name=$(echo "$deb" | tr % _)
    [ "$name" = "$deb" ] || mv "$deb" "$name"
    dpkg-deb --field "$name"
    printf 'Filename: ./%s\nSize: %s\nSHA256: %.64s\n\n' "$name" "$(stat -c %s "$name")" "$(sha256sum "$name")"
done >Packages
printf 'Origin: lab\nDate: %s\nSHA256:\n %.64s %s Packages\n' \
    "$(date -Ru -d @0)" "$(sha256sum Packages)" "$(stat -c %s Packages)" >Release

cd "$tree"
rm -rf etc/apt/sources.list.d/* etc/apt/apt.conf.d/99mmdebstrap var/lib/apt/lists/*
echo 'deb [trusted=yes] file:/srv/lab-apt ./' >etc/apt/sources.list
env -u APT_CONFIG chroot . apt-get update

chroot . useradd --create-home --uid 1000 --shell /bin/bash --no-user-group --groups sudo admin
echo 'admin ALL=(ALL) NOPASSWD: ALL' >etc/sudoers.d/admin
chmod 440 etc/sudoers.d/admin

# Without DNS, a name that is not in /etc/hosts fails at once.
sed -i 's/^hosts:.*/hosts: files/' etc/nsswitch.conf
rm -f etc/resolv.conf etc/hostname etc/ssh/ssh_host_* var/lib/dbus/machine-id
touch etc/resolv.conf
echo LANG=C.UTF-8 >etc/default/locale
