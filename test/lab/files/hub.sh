#!/bin/sh
# The first process of the hub: the lab's switch, router and control plane.
set -eu
[ $$ = 1 ] || { echo "this changes mounts and networks, and must run in the lab's namespaces" >&2 && exit 1; }
state=$LAB_DIR/state
read -r pid _ </proc/self/stat # still the host's /proc, and so the host's number
echo "$pid" >"$state/pid"
mount --no-mtab -t tmpfs tmpfs /run # first, because mount itself writes there
mount -t proc proc /proc
for settings in kernel vm fs; do mount -o bind,ro "/proc/sys/$settings" "/proc/sys/$settings"; done

mkdir "$state/etc" "$state/etc.work"
mount -t overlay overlay -o "ro,lowerdir=$LAB_DEBIAN/usr:/usr" /usr
mount -t overlay overlay -o "lowerdir=$LAB_DEBIAN/etc:/etc,upperdir=$state/etc,workdir=$state/etc.work" /etc
hostname hub
rm -f /etc/hosts /etc/resolv.conf
printf '127.0.0.1 localhost\n10.213.0.1 hub\n' >/etc/hosts
echo 'nameserver 10.213.0.1' >/etc/resolv.conf

ip link set lo up
ip link add br0 address 02:00:0a:d5:00:01 type bridge # else its address follows its ports
ip address add 10.213.0.1/24 dev br0
ip link set br0 up
ip route add default dev br0 # gives Service addresses a route; the bridge leads nowhere else
echo 1 >/proc/sys/net/ipv4/ip_forward
# A redirect would let answers go round the hub, which translates Service addresses.
for link in all br0; do echo 0 >"/proc/sys/net/ipv4/conf/$link/send_redirects"; done

"$@" # not exec: this shell reaps orphans
