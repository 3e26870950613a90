#!/bin/sh
# Process 1 of a lab: controller.sh NETWORK...  (the first three octets of each bridge's /24)
# It ends when its owner closes standard input, and the kernel then ends everything in the lab.
set -eu
read -r outer_pid _ </proc/self/stat
mount -t proc proc /proc
ip link set lo up
echo 0 >/proc/sys/net/ipv4/ip_forward
if [ -d /proc/sys/net/bridge ]; then echo 0 >/proc/sys/net/bridge/bridge-nf-call-iptables; fi

index=0
for _ in "$@"; do
    # A fixed address: otherwise a bridge takes that of a port, and changes it as hosts come and go.
    ip link add "br$index" address "02:77:00:00:0$index:fe" type bridge
    ip link set "br$index" up
    index=$((index + 1))
done
ip address add "$1.254/24" dev br0

# Hosts have a default route, as real ones do. It ends here, with a refusal rather than a time-out.
nft -f - <<RULES
table ip edge {
    chain prerouting {
        type filter hook prerouting priority 0
        ip daddr != { $1.0/24, 127.0.0.0/8 } meta l4proto tcp reject with tcp reset
        ip daddr != { $1.0/24, 127.0.0.0/8 } reject
    }
}
RULES

echo "$outer_pid"
# With SIGCHLD ignored, the kernel reaps the orphans.
exec env --ignore-signal=CHLD cat >/dev/null
