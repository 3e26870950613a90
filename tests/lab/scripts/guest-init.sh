#!/bin/busybox sh
# shellcheck shell=sh
# The guests' initrd: mounts the disk and, at the first boot, gives it the guest's identity.
set -e
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
# A module for a feature that the CPU lacks fails to load, and another stands in.
for module in /modules/*.ko; do insmod "$module" || true; done

if [ -n "${lab_probe:-}" ]; then
    echo lab-probe-passed
    poweroff -f
fi

mount -t ext4 /dev/vda /root
if [ ! -e /root/var/lib/lab-seeded ]; then
    mount -t 9p -o trans=virtio,ro seed /seed
    tar -c -C /seed . | tar -x -C /root
    umount /seed
    touch /root/var/lib/lab-seeded
fi
umount /dev
exec switch_root /root /sbin/init
