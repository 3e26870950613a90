#!/bin/sh
# Process 1 of a light host: light-host.sh NAME IMAGE [BIND-OPTION SOURCE TARGET]...
# Runs in the host's state folder and in new namespaces, but still with the controller's /proc.
set -eu
name=$1 image=$2
shift 2
read -r pid _ </proc/self/stat
echo "$pid" >pid
echo "$name" >/proc/sys/kernel/hostname
ip -batch network
nsenter --net=/proc/1/ns/net ip link set "${name}e0" master br0 up

mkdir root layers
mount -t tmpfs -o mode=755,size=90% layers layers
mkdir layers/upper layers/work
ln -s "$image" layers/image
mount -t overlay -o lowerdir=seed:layers/image,upperdir=layers/upper,workdir=layers/work overlay root
cd root

mount -t proc proc proc
mount --bind proc/sys/net proc/sys/net
# Apart from the network's, kernel settings are the machine's own.
mount --rbind proc/sys proc/sys
mount -o remount,bind,ro proc/sys
mount --bind -o ro ../boot_id proc/sys/kernel/random/boot_id
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -o remount,bind,ro sys/fs/cgroup
mount --bind -o ro srv/lab-apt srv/lab-apt

mount -t tmpfs -o mode=755 dev dev
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/fd /dev/stdin /dev/stdout /dev/stderr dev
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=666,gid=5,mode=620 devpts dev/pts
ln -s pts/ptmx dev/ptmx
mount -t tmpfs shm dev/shm
mount -t tmpfs -o mode=755 run run
mkdir run/sshd run/lock
chmod 1777 run/lock

while [ $# -gt 0 ]; do
    if [ -d "$2" ]; then mkdir -p ".$3"; else mkdir -p ".${3%/*}" && touch ".$3"; fi
    mount --bind -o "$1" "$2" ".$3"
    shift 3
done

pivot_root . mnt
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
hash -r
umount --lazy /mnt
# sshd listens before it detaches, so the host answers once "ready" is in the log.
exec env -i PATH="$PATH" tini -- sh -ec '/usr/sbin/sshd -E /var/log/sshd.log; echo ready; exec sleep infinity'
