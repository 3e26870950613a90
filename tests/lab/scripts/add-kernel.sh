#!/bin/sh
# mmdebstrap hook: add-kernel.sh TREE METAPACKAGE
# Unpacks the distribution's kernel into TREE, and leaves vmlinuz and a small initrd beside it.
# Installing the package instead would pull in initramfs-tools and take several times as long.
set -eu
tree=$1
scripts=$(dirname "$0")
work=$tree/tmp/kernel
apt() { APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get "$@"; }

mkdir "$work"
cd "$work"
kernel=$(apt install --simulate "$2" | awk '$1 == "Inst" && $2 ~ /^linux-(image|binary|modules)-(extra-)?[0-9]/ {print $2}')
# shellcheck disable=SC2086
apt download busybox-static $kernel
for deb in *.deb; do dpkg-deb --extract "$deb" unpacked; done

modules=$(find unpacked -type d -path '*lib/modules/*' -prune)
version=${modules##*/}
(cd "$modules/kernel" && rm -rf sound drivers/gpu drivers/media drivers/net/wireless drivers/staging)
mkdir -p "$tree/usr/lib/modules"
mv "$modules" "$tree/usr/lib/modules"
cp -L unpacked/boot/* "$tree/boot"
cp "$tree/boot/vmlinuz-$version" "$tree/../vmlinuz"
chroot "$tree" depmod "$version"

mkdir -p initrd/bin initrd/modules initrd/dev initrd/root initrd/seed
cp "$(find unpacked -type f -path '*/bin/busybox')" initrd/bin
install -m 755 "$scripts/guest-init.sh" initrd/init
for name in virtio_pci virtio_blk virtio_net virtio_rng crc32c ext4 9pnet_virtio 9p; do
    chroot "$tree" modprobe --set-version "$version" --show-depends "$name" || true
done | awk '$1 == "insmod" && !seen[$2]++ {print 100 + NR, $2}' | while read -r order path; do
    /usr/lib/apt/apt-helper cat-file "$tree$path" >"initrd/modules/$order.ko"
done
(cd initrd && find . | bin/busybox cpio -o -H newc) >"$tree/../initrd"
rm -r "$work"

# Timers and a console login only take CPU from the tests.
chroot "$tree" systemctl mask apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer \
    e2scrub_reap.service fstrim.timer getty.target systemd-firstboot.service
